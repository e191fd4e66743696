-- Where each dispatch went. The same cores stand on several levels, so only a queue's lines count. Those are missing
-- while the queue is suspended or unreachable, which it never is at the dispatch itself: then the last known ones
-- hold, or else the host's own lines.
WITH in_queues AS (
    SELECT dispatch, job_id, queue, host, arg_max(cores, b.last) AS cores
    FROM derived.bookings b JOIN derived.dispatches USING (cluster, job_id, task_id, start)
    WHERE NOT reserving AND host IS NOT NULL GROUP BY ALL
), lines AS (
    SELECT d.dispatch, job_id, d.parallel_cores, host, kind, amount
    FROM derived.entries e JOIN derived.dispatches d USING (cluster, job_id, task_id, start)
    WHERE e.state <> 'RESERVING' AND e.host IS NOT NULL AND NOT (witnessed AND has_queues)
), on_hosts AS (
    SELECT dispatch, job_id, NULL AS queue, host,
        coalesce(max(amount) FILTER (kind = 'cores'), max(parallel_cores) / count(*) OVER (PARTITION BY dispatch), 1)
    FROM lines ANTI JOIN in_queues USING (dispatch, host) GROUP BY dispatch, job_id, host
)
SELECT dispatch, job_id, queue, host, cores::INTEGER AS cores FROM (FROM in_queues UNION ALL FROM on_hosts)
