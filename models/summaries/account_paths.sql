-- Where each account stood in Slurm's tree. There its node has a `project` and no `user`.
SELECT block, cluster, source, project, path, time // 86400 AS day, min(time) AS first, max(time) AS last
FROM stored.shares WHERE project IS NOT NULL AND "user" IS NULL GROUP BY ALL
