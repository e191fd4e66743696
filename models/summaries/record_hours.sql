SELECT block, cluster, min(ended) AS first, max(ended) AS last FROM stored.runs
WHERE ended IS NOT NULL GROUP BY block, cluster, ended // 3600
