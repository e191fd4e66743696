-- The date of a configuration file is no event. That of any other file counts only where nothing else does.
WITH times AS (
    SELECT cluster, source, kind, first, last FROM derived.log_summary WHERE kind <> 'tree'
    UNION ALL SELECT cluster, source, 'cycle', min(time), max(time) FROM derived.cycles GROUP BY cluster, source
), ranges AS (
    SELECT t.cluster, first, last,
        coalesce(assumed = 'the file''s date' AND kind IN ('cycle', 'listing', 'submission', 'share'), false) AS by_file
    FROM times t JOIN stored.sources s ON s.id = t.source WHERE kind <> 'host' OR as_of IS NULL
    UNION ALL SELECT cluster, first, last, false FROM derived.record_summary
    UNION ALL SELECT cluster, min(start), NULL, false FROM derived.dispatches GROUP BY cluster
)
SELECT cluster, min(first) AS first, max(last) AS last FROM ranges GROUP BY cluster, by_file HAVING max(last) IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY cluster ORDER BY by_file) = 1
