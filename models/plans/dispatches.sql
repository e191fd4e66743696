-- Each time that a plan shows a job as started. It is `witnessed` where the log has the very pass that started it.
-- It was `paused` for so many seconds, in which other jobs could have its cores.
WITH seen AS (
    SELECT cluster, job_id, task_id, start, min(first) AS first, max(last) AS last,
        arg_max_null("end", last) AS planned_end, bool_or(state = 'STARTING') AS was_starting,
        bool_or(cores IS NOT NULL) AS has_queues, max(parallel_cores)::INTEGER AS parallel_cores, max(pe) AS pe,
        min(position) AS dispatch
    FROM derived.job_spans
    WHERE state <> 'RESERVING' AND start IS NOT NULL
    GROUP BY ALL
), lent AS (
    SELECT s.cluster, s.job_id, s.task_id, s.start, sum(if(c.cycle < seen.last, c.until - c.time, 0))::BIGINT AS seconds
    FROM (SELECT DISTINCT cluster, job_id, task_id, start, unnest(numbers_between(first, last)) AS cycle FROM derived.job_spans WHERE lends) s
    JOIN seen USING (cluster, job_id, task_id, start) JOIN derived.cycles c USING (cluster, cycle) GROUP BY ALL
), stated AS (
    SELECT cluster, job_id, coalesce(task_id, '1') AS task_id, started AS start, arg_max(stated_pause(attributes), seen) AS seconds
    FROM stored.jobs WHERE contains(attributes, 'suspended_seconds') GROUP BY ALL
)
SELECT seen.* EXCLUDE (was_starting), was_starting AND c.is_pass AS witnessed,
    greatest(c.time, start) AS last_seen, seen.last = newest.cycle AS going,
    greatest(lent.seconds, stated.seconds, 0) AS paused
FROM seen LEFT JOIN lent USING (cluster, job_id, task_id, start) LEFT JOIN stated USING (cluster, job_id, task_id, start)
JOIN derived.cycles c ON c.cluster = seen.cluster AND c.cycle = seen.last
JOIN (SELECT cluster, max(cycle) AS cycle FROM derived.cycles GROUP BY cluster) newest ON newest.cluster = seen.cluster
