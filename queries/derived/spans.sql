-- Each cluster's first and last logged event. A file's date is none, and counts only where nothing else does.
CREATE TABLE derived.spans AS
WITH logs AS (
    SELECT id AS source FROM stored.sources WHERE as_of IS NULL
), file_dates AS (
    SELECT id AS source FROM stored.sources WHERE assumed = 'the file''s date'
), ranges AS (
    SELECT cluster, least(min(submitted), min(whole_start(rank, started, ended, wall_seconds, NULL))) AS first,
        greatest(max(submitted), max(started), max(ended), max(seen) FILTER (outcome IS NULL)) AS last
    FROM stored.runs GROUP BY cluster
    UNION ALL SELECT cluster, min(started), max(ended) FROM stored.steps GROUP BY cluster
    UNION ALL SELECT cluster, min(time), max(time) FROM derived.cycles ANTI JOIN file_dates USING (source) GROUP BY cluster
    UNION ALL SELECT cluster, min(not_before), NULL FROM stored.cycles WHERE kind = 'pass' GROUP BY cluster
    UNION ALL SELECT cluster, min(start), NULL FROM derived.dispatches GROUP BY cluster
    UNION ALL SELECT cluster, min(seen), max(seen) FROM stored.jobs ANTI JOIN file_dates USING (source) GROUP BY cluster
    UNION ALL SELECT cluster, min(time), max(time) FROM stored.events GROUP BY cluster
    UNION ALL
    SELECT cluster, min(time), max(time) FROM stored.shares ANTI JOIN file_dates USING (source) WHERE usage IS NOT NULL GROUP BY cluster
    UNION ALL SELECT cluster, min(time), max(time) FROM stored.host_facts SEMI JOIN logs USING (source) GROUP BY cluster
    UNION ALL SELECT cluster, min(time), max(time) FROM stored.host_loads SEMI JOIN logs USING (source) GROUP BY cluster
    UNION ALL
    SELECT cluster, min(time), max(time) FROM stored.advance_reservations SEMI JOIN logs USING (source) GROUP BY cluster
), dated AS (
    SELECT cluster, time FROM derived.cycles UNION ALL SELECT cluster, seen FROM stored.jobs
    UNION ALL SELECT cluster, time FROM stored.shares WHERE usage IS NOT NULL
), logged AS (
    SELECT cluster, min(first) AS first, max(last) AS last FROM ranges GROUP BY cluster HAVING max(last) IS NOT NULL
)
FROM logged
UNION ALL
SELECT cluster, min(time), max(time) FROM dated ANTI JOIN logged USING (cluster) GROUP BY cluster HAVING max(time) IS NOT NULL;
