-- `service` without its weeks, which are too many to read at each commit. `typed` is the last week that states a `gpu_type`.
SELECT block, cluster, host, queue, min(first) AS first, max(last) AS last,
    arg_max(gpu_type, (unit, gpu_type)) FILTER (gpu_type IS NOT NULL) AS gpu_type, max(unit) FILTER (gpu_type IS NOT NULL) AS typed
FROM derived.service GROUP BY ALL
