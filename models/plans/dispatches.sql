-- Each time that a plan shows a job as started. It is `witnessed` where the log has the very pass that started it.
WITH seen AS (
    SELECT cluster, job_id, task_id, start, min(first) AS first, max(last) AS last,
        arg_max_null("end", last) AS planned_end, bool_or(state = 'STARTING') AS was_starting,
        bool_or(cores IS NOT NULL) AS has_queues, max(parallel_cores)::INTEGER AS parallel_cores, max(pe) AS pe,
        min(position) AS dispatch
    FROM derived.job_spans
    WHERE state <> 'RESERVING' AND start IS NOT NULL
    GROUP BY ALL
)
SELECT seen.* EXCLUDE (was_starting), was_starting AND c.is_pass AS witnessed,
    greatest(c.time, start) AS last_seen, seen.last = newest.cycle AS going
FROM seen
JOIN derived.cycles c ON c.cluster = seen.cluster AND c.cycle = seen.last
JOIN (SELECT cluster, max(cycle) AS cycle FROM derived.cycles GROUP BY cluster) newest ON newest.cluster = seen.cluster
