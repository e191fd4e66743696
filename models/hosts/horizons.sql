-- A host may stand idle for 30 days. So evidence of one by `early` shows that it served from the start of the data, and
-- evidence from `late` on, that it served until `listed`, when listings take over, or else to the end.
SELECT cluster, s.last, coalesce(first_record, s.first) + 30 * 86400 AS early, least(listed, s.last) - 30 * 86400 AS late, listed
FROM derived.spans s
FULL JOIN (SELECT cluster, min(time) AS listed FROM derived.listings GROUP BY ALL) USING (cluster)
LEFT JOIN (SELECT cluster, min(first_record) AS first_record FROM derived.record_summary GROUP BY ALL) USING (cluster)
