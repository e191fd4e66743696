-- The jobs that are listed at each cluster's moment in `listings`; those lie from $earliest to $latest. Two listings of one
-- moment can cut an array differently, so each job is taken whole from the one that tells most of it.
WITH every AS (
    SELECT j.* FROM stored.jobs j JOIN listings m ON m.cluster = j.cluster AND m.as_of = j.seen
    WHERE state <> 'submitted' AND seen BETWEEN $earliest AND $latest
), fullest AS (
    SELECT cluster, job_id, arg_max(source, (tasks, described, spelled, states, source)) AS source
    FROM (
        SELECT cluster, job_id, source, sum(coalesce(tasks, 1)) AS tasks, (count(category), count(project)) AS described,
            max(state) AS states, sum(length(concat(queue, status))) AS spelled  -- fixed columns cut them
        FROM every GROUP BY ALL
    )
    GROUP BY ALL
)
FROM every SEMI JOIN fullest USING (cluster, job_id, source)
