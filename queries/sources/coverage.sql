WITH clusters AS (
    SELECT cluster, count(*) AS sources, sum(rejected)::BIGINT AS rejects, max(loaded) AS loaded FROM stored.sources GROUP BY ALL
), recorded AS (
    SELECT cluster, sum(runs)::BIGINT AS runs, min(first_record) AS first_record, max(last_record) AS last_record,
        max(longest_run_seconds) AS longest_run_seconds
    FROM derived.record_summary GROUP BY ALL
), planned AS (
    SELECT cluster, cycles, plans, first AS first_cycle, last AS last_cycle FROM derived.plan_spans
), reserving AS (
    SELECT cluster, count(DISTINCT job_id) AS reserving_jobs FROM derived.job_reservations GROUP BY ALL
), sized AS (
    SELECT cluster, count(DISTINCT host) FILTER (host <> '(unplaced)') AS hosts,
        count(DISTINCT host) FILTER (origin IN ('settings', 'scheduler')) AS sized_hosts
    FROM derived.capacity GROUP BY ALL
), watched AS (
    SELECT cluster, count(DISTINCT host) AS watched_hosts FROM derived.host_states GROUP BY ALL
), shared AS (
    SELECT cluster, count(DISTINCT time) AS share_trees, count(DISTINCT time) FILTER (usage IS NOT NULL) AS share_reports
    FROM stored.shares GROUP BY ALL
), listed AS (
    SELECT cluster, max(last) AS last_listing FROM derived.log_summary WHERE kind = 'listing' GROUP BY ALL
)
SELECT cluster, first, last, loaded, sources, rejects,
    coalesce(COLUMNS('^(runs|cycles|plans|reserving_jobs|hosts|sized_hosts|watched_hosts|share_trees|share_reports)$'), 0),
    first_record, last_record, longest_run_seconds, first_cycle, last_cycle, last_listing
FROM clusters
LEFT JOIN derived.spans USING (cluster)
LEFT JOIN recorded USING (cluster)
LEFT JOIN planned USING (cluster)
LEFT JOIN reserving USING (cluster)
LEFT JOIN sized USING (cluster)
LEFT JOIN watched USING (cluster)
LEFT JOIN shared USING (cluster)
LEFT JOIN listed USING (cluster)
ORDER BY cluster
