-- Grid Engine's records give the request; only its configuration says whether that is per slot, host or job. A setting
-- holds for the runs that start from when it was first listed, and the earliest also for all before.
WITH changes AS (
    SELECT cluster, kind, object, coalesce(time, 0) AS listed, max(value) AS stated FROM stored.configuration
    WHERE (kind = 'resource' AND name = 'per') OR (kind = 'pe' AND name = 'job_is_first_task')
    GROUP BY cluster, kind, object, time
    QUALIFY stated IS DISTINCT FROM lag(stated) OVER (PARTITION BY cluster, kind, object ORDER BY time NULLS FIRST)
), settings AS (
    SELECT *, if(row_number() OVER own = 1, 0, listed) AS since, lead(listed, 1, forever()) OVER own AS till FROM changes
    WINDOW own AS (PARTITION BY cluster, kind, object ORDER BY listed)
)
SELECT s.cluster, rule_from, min(till) AS rule_until,
    any_value(stated) FILTER (kind = 'resource' AND object = 'gpus') AS gpus_per,
    any_value(stated) FILTER (kind = 'resource' AND object = 'memory') AS memory_per,
    list(object ORDER BY object) FILTER (kind = 'pe' AND upper(stated) = 'FALSE') AS slotless_masters
FROM (SELECT DISTINCT cluster, since AS rule_from FROM settings) s
JOIN settings t ON t.cluster = s.cluster AND within(rule_from, since, till)
GROUP BY s.cluster, rule_from
