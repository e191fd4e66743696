SELECT cluster, host, min(first) AS first FROM derived.sizes GROUP BY ALL HAVING count(cores) = 0
