SELECT part, cluster, min(ended) AS first, max(ended) AS last FROM stored.runs
WHERE ended IS NOT NULL GROUP BY part, cluster, ended // 3600
