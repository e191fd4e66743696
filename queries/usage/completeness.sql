WITH estimates AS (
    SELECT cluster, count(*) FILTER (outcome IS NULL) AS running, count(*) FILTER (outcome IS NOT NULL) AS unstated,
        sum(part(cores * elapsed, started, until, $lo, $hi)) / 1e6 AS estimated_core_seconds
    FROM ({estimated}) GROUP BY cluster
), lengths AS (
    SELECT cluster,
        greatest(max(ended - started), max(time_limit_seconds) FILTER (time_limit_seconds <= $longest_limit)) AS longest_seconds
    FROM stored.runs($lo - $longest_limit, forever()) WHERE ended >= $lo - $longest_limit GROUP BY cluster
), watches AS (
    -- Plans and listings show the jobs that are running; accounting records do not.
    SELECT cluster, max(time) AS watched_until FROM (
        SELECT cluster, last AS time FROM derived.plan_spans
        UNION ALL SELECT cluster, last FROM derived.log_summary WHERE kind = 'listing'
    ) GROUP BY cluster
), neighbors AS (
    SELECT source, line, ended FROM stored.runs($lo - $longest_limit, forever()) SEMI JOIN stored.rejects USING (source) WHERE ended IS NOT NULL
), rejected AS (
    -- A rejected line has no time of its own. It is left out only where the records around it lie far from the period.
    SELECT j.cluster, count(*) AS rejects
    FROM stored.rejects j
    ASOF LEFT JOIN neighbors earlier ON j.source = earlier.source AND j.line > earlier.line
    ASOF LEFT JOIN neighbors later ON j.source = later.source AND j.line < later.line
    WHERE greatest(earlier.ended, coalesce(later.ended, forever())) >= $lo
        AND least(coalesce(earlier.ended, 0), later.ended) < $hi + $longest_limit
    GROUP BY j.cluster
)
SELECT cluster, first, last, watched_until,
    coalesce(COLUMNS('^(longest_seconds|running|unstated|estimated_core_seconds|rejects)$'), 0)
FROM (SELECT DISTINCT cluster FROM stored.sources)
LEFT JOIN derived.spans USING (cluster)
LEFT JOIN estimates USING (cluster)
LEFT JOIN lengths USING (cluster)
LEFT JOIN watches USING (cluster)
LEFT JOIN rejected USING (cluster)
WHERE coalesce(cluster = $cluster, true)
ORDER BY cluster
