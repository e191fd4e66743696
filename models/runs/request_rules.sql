-- Grid Engine's records give the request; only its configuration says whether that is per slot, host or job.
WITH settings AS (
    SELECT cluster, kind, object, arg_max(value, time) AS latest FROM stored.configuration
    WHERE (kind = 'resource' AND name = 'per') OR (kind = 'pe' AND name = 'job_is_first_task') GROUP BY ALL
)
SELECT cluster,
    any_value(latest) FILTER (kind = 'resource' AND object = 'gpus') AS gpus_per,
    any_value(latest) FILTER (kind = 'resource' AND object = 'memory') AS memory_per,
    list(object ORDER BY object) FILTER (kind = 'pe' AND upper(latest) = 'FALSE') AS slotless_masters
FROM settings GROUP BY cluster
