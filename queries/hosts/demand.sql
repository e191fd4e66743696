-- What waited in each pool: by the model, and the `pending` jobs, which it cannot know. They count as waiting while the
-- pool was full in the hours in which, on average, it was.
WITH recorded AS (
    FROM derived.demand($lo, $hi) JOIN derived.spans USING (cluster)
    WHERE (queue IS NOT NULL) = $by_queue AND (gpu_type IS NOT NULL) = $by_type
), types AS (
    -- A job that names no type can only get the one that its queue has.
    SELECT cluster, queue, min(gpu_type) AS only_type FROM derived.pool_hosts WHERE queue IS NOT NULL AND gpu_type IS NOT NULL
    GROUP BY ALL HAVING count(DISTINCT gpu_type) = 1
), eligible AS (
    SELECT cluster, coalesce(split_part(queue, ',', 1), '') AS queue, gpu_type, tasks, cores, gpus, as_of,
        greatest(submitted, eligible) AS since
    FROM pending
    WHERE coalesce(state, 'waiting') = 'waiting' AND cores IS NOT NULL AND since < as_of
        AND (comment SIMILAR TO '(Dependency|BeginTime).*') IS NOT true
), pending_hours AS (
    SELECT *, unnest(numbers_between(greatest(since, first, $lo) // 3600, (least(until, $hi) - 1) // 3600)) AS hour
    FROM (
        SELECT cluster, if($by_queue, queue, NULL) AS queue, if($by_type, coalesce(only_type, gpu_type), NULL) AS gpu_type,
            since, least(last, as_of + $stale) AS until, first, last, sum(tasks) AS jobs, sum(tasks * cores) AS cores,
            sum(tasks) FILTER (gpus > 0) AS gpu_jobs, sum(tasks * gpus) AS gpus
        FROM eligible LEFT JOIN types USING (cluster, queue) JOIN derived.spans USING (cluster)
        WHERE NOT $by_type OR (gpus > 0 AND coalesce(only_type, gpu_type) IS NOT NULL) GROUP BY ALL
    )
), still AS (
    SELECT cluster, queue, gpu_type, hour, greatest(hour * 3600, first) AS start, least(hour * 3600 + 3600, last + 1) AS "end",
        max(seconds) AS seconds, sum(cores * seconds) AS cores, sum(gpus * seconds) AS gpus,
        sum(p.cores) / sum(jobs) AS usual_cores, sum(p.gpus) / sum(gpu_jobs) AS usual_gpus
    FROM (SELECT *, overlap(since, until, greatest(hour * 3600, first), hour * 3600 + 3600) AS seconds FROM pending_hours) p
    GROUP BY cluster, queue, gpu_type, hour, first, last
), hours AS (
    SELECT coalesce(r.cluster, s.cluster) AS cluster, coalesce(r.queue, s.queue) AS queue,
        coalesce(r.gpu_type, s.gpu_type) AS gpu_type, coalesce(r.start, s.start) AS start, coalesce(r."end", s."end") AS "end",
        (
            (size > 0 AND free < greatest(size * $full_below, usual_cores * (r."end" - r.start)))
            OR (gpu_size > 0 AND s.gpus > 0 AND free_gpus < greatest(gpu_size * $full_below, usual_gpus * (r."end" - r.start)))
        ) IS true AS was_full,
        coalesce(queued, 0) + coalesce(s.cores, 0) AS queued, coalesce(queued_gpus, 0) + coalesce(s.gpus, 0) AS queued_gpus,
        coalesce(queued_full, 0) + coalesce(if(was_full, s.cores, 0), 0) AS queued_full,
        coalesce(queued_gpus_full, 0) + coalesce(if(was_full, s.gpus, 0), 0) AS queued_gpus_full,
        greatest(waiting_seconds, seconds) AS waiting_seconds, greatest(full_seconds, if(was_full, seconds, 0)) AS full_seconds,
        starts, wait, if(size + gpu_size > 0, least(r."end", r.last) - r.start, 0) AS sized_seconds
    FROM recorded r FULL JOIN still s ON s.cluster = r.cluster AND s.hour = r.start // 3600
        AND coalesce(s.queue, '') = coalesce(r.queue, '') AND coalesce(s.gpu_type, '') = coalesce(r.gpu_type, '')
), named AS (
    SELECT * REPLACE (nullif(queue, '') AS queue, nullif(gpu_type, '') AS gpu_type) FROM hours
)
SELECT {keys}bucket,
    fsum(COLUMNS('^(queued.*|.*_seconds|starts|wait)$') * overlap(start, "end", lo, hi) / ("end" - start))
{hours}
WHERE overlap(start, "end", lo, hi) > 0
GROUP BY ALL
