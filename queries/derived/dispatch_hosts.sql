-- Where each dispatch went. The same cores stand on several levels, so only a queue's lines count. Those are missing
-- while the queue is suspended or unreachable: then the last known ones hold, or else the host's own lines.
CREATE TABLE derived.dispatch_hosts AS
WITH lines AS (
    SELECT d.dispatch, d.parallel_cores, e.*
    FROM derived.entries e JOIN derived.dispatches d USING (cluster, job_id, task_id, start)
    WHERE e.state <> 'RESERVING' AND e.host IS NOT NULL
), in_queues AS (
    SELECT dispatch, queue, host, arg_max(amount, last) AS cores
    FROM lines WHERE level = 'Q' AND kind = 'cores' GROUP BY ALL
), on_hosts AS (
    SELECT dispatch, NULL AS queue, host,
        coalesce(max(amount) FILTER (kind = 'cores'), max(parallel_cores) / count(*) OVER (PARTITION BY dispatch), 1)
    FROM lines ANTI JOIN in_queues USING (dispatch, host) GROUP BY dispatch, host
)
SELECT dispatch, queue, host, cores::INTEGER AS cores FROM (FROM in_queues UNION ALL FROM on_hosts);
