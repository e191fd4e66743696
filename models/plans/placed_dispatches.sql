-- `only_total` says that the plan gave the sum of the cores, and their split over the `hosts` is an estimate.
SELECT cluster, job_id, task_id, start, first, dispatch, parallel_cores IS NOT NULL AS only_total, hosts, host_cores
FROM derived.dispatches LEFT JOIN (
    SELECT dispatch, list(host ORDER BY host) AS hosts, list(cores ORDER BY host) AS host_cores
    FROM (SELECT dispatch, host, sum(cores)::INTEGER AS cores FROM derived.dispatch_hosts GROUP BY ALL) GROUP BY dispatch
) USING (dispatch)
