-- As `demand_use.sql`, for the jobs that waited in each queue and for each type of GPU; and those that started.
WITH waits AS (
    -- A job that is on hold, or waits for another, does not wait for hardware.
    SELECT r.cluster, coalesce(queue, '') AS queue, g.gpu_type, started, cores AS queued, gpus AS queued_gpus,
        greatest(submitted, least(coalesce(eligible, submitted), started)) AS since
    FROM derived.runs($lo, $hi) r
    LEFT JOIN (
        SELECT cluster, host AS name, gpu_type FROM derived.gpu_hosts
        UNION ALL SELECT cluster, name, gpu_type FROM derived.gpu_hosts JOIN derived.host_aliases USING (cluster, host)
    ) g ON g.cluster = r.cluster AND g.name = if(gpus > 0, r.host, NULL)
    WHERE first_of_job AND started >= greatest(submitted, $lo) AND submitted < $hi
), changes AS (
    SELECT *, 1 AS jobs, (queued_gpus > 0)::INTEGER AS gpu_jobs, if(queued_gpus > 0, queued, 0) AS queued_with_gpus,
        unnest([greatest(since, $lo), started]) AS time, unnest([1, -1]) AS sign
    FROM waits
)
SELECT cluster, queue, gpu_type, (time - $lo) // 300 AS slot,
    sum(COLUMNS('^(queued|queued_gpus|queued_with_gpus|jobs|gpu_jobs)$') * sign)::DOUBLE AS "\1",
    sum(COLUMNS('^(queued|queued_gpus|queued_with_gpus|jobs|gpu_jobs)$') * (sign * (time % 300)))::DOUBLE AS "late_\1",
    count(if(sign < 0, 1, NULL)) AS starts, sum(if(sign < 0, started - since, 0))::DOUBLE AS wait
FROM changes WHERE time < $hi GROUP BY ALL
