SELECT cluster, object AS pe, arg_max(value, time) = 'true' AS single
FROM stored.configuration WHERE kind = 'pe' AND name = 'single_host' GROUP BY ALL
