SELECT cluster, object AS qos, arg_max(try_cast(value AS DOUBLE), time) AS factor
FROM stored.configuration WHERE kind = 'qos' GROUP BY ALL
