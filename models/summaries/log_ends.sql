SELECT cluster, max(last) AS last
FROM (
    SELECT cluster, last FROM derived.log_summary WHERE kind IN ('queue', 'event')
    UNION ALL SELECT cluster, last_logged FROM derived.record_summary
)
GROUP BY cluster
