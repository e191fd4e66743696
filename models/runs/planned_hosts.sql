-- The hosts of each run that a plan shows: those of its job's latest dispatch at or before its start.
WITH candidates AS (
    SELECT cluster, job_id, coalesce(task_id, '1') AS task, submitted, started, until, run,
        hosts IS NOT NULL AND scheduler IS NOT DISTINCT FROM 'slurm' AS names_hosts
    FROM derived.runs(-forever(), forever()) SEMI JOIN derived.dispatches USING (cluster, job_id)
    WHERE started IS NOT NULL AND host_cores IS NULL
        AND NOT (names_hosts AND len(hosts) = 1)
), matched AS (
    SELECT r.*, d.dispatch
    FROM candidates r
    ASOF JOIN derived.dispatches d
        ON r.cluster = d.cluster AND r.job_id = d.job_id AND r.task = coalesce(d.task_id, '1') AND r.started >= d.start
    WHERE d.start >= coalesce(r.submitted, r.started - 300) - 5  -- or it is an earlier job with the same id
        -- A Slurm listing that gives only the total would pass an even split off as exact.
        AND NOT (names_hosts AND d.parallel_cores IS NOT NULL)
), summed AS (
    SELECT run, host, sum(cores)::INTEGER AS cores FROM matched JOIN derived.dispatch_hosts USING (dispatch) GROUP BY ALL
)
SELECT run, cluster, job_id, started, until, least(submitted, started, until) AS earliest, greatest(submitted, started, until) AS latest,
    list(host ORDER BY host) AS hosts, list(cores ORDER BY host) AS cores
FROM summed JOIN matched USING (run)
GROUP BY ALL
