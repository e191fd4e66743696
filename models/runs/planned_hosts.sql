-- The hosts of each run that a plan shows, or did before it was pruned: those of its job's latest dispatch at or before
-- its start.
WITH shown AS MATERIALIZED (
    SELECT cluster, job_id, task_id, start, only_total, hosts, host_cores FROM derived.placed_dispatches
    UNION ALL SELECT cluster, job_id, task_id, start, only_total, hosts, host_cores FROM stored.pruned_dispatches
), candidates AS (
    SELECT cluster, job_id, coalesce(task_id, '1') AS task, submitted, started, until, run,
        hosts IS NOT NULL AND scheduler IS NOT DISTINCT FROM 'slurm' AS names_hosts
    FROM derived.runs(-forever(), forever()) SEMI JOIN shown USING (cluster, job_id)
    WHERE started IS NOT NULL AND host_cores IS NULL
        AND NOT (names_hosts AND len(hosts) = 1)
)
SELECT run, r.cluster, r.job_id, started, until, least(submitted, started, until) AS earliest,
    greatest(submitted, started, until) AS latest, hosts, host_cores AS cores
FROM candidates r
ASOF JOIN shown d ON r.cluster = d.cluster AND r.job_id = d.job_id AND r.task = coalesce(d.task_id, '1') AND r.started >= d.start
WHERE d.start >= coalesce(r.submitted, r.started - 300) - 5  -- or it is an earlier job with the same id
    AND hosts IS NOT NULL AND NOT (names_hosts AND only_total)  -- an even split must not pass for exact
