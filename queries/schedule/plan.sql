-- One row per job, queue and host in the chosen cycles, which lie from $low to $high.
WITH jobs AS (
    SELECT cluster, job_id, task_id, cycle, time,
        arg_min_null(COLUMNS('^(state|start|end)$'), (queue_line IS NULL, coalesce(queue_line, position))),
        max(parallel_cores) AS cores
    FROM derived.job_spans JOIN chosen USING (cluster)
    WHERE first <= $high AND last >= $low AND cycle BETWEEN first AND last
    GROUP BY cluster, job_id, task_id, cycle, time
), in_queues AS (
    SELECT cluster, job_id, task_id, cycle, time, state, start, nullif("end", forever()) AS "end", queue, host, cores
    FROM derived.bookings JOIN chosen USING (cluster)
    WHERE first <= $high AND last >= $low AND cycle BETWEEN first AND last AND in_queue
), placed AS (
    FROM in_queues
    UNION ALL BY NAME
    -- A job in a suspended or unreachable queue has no line for it, and stays where it was last seen.
    SELECT j.* EXCLUDE (cores), h.queue, h.host, h.cores
    FROM jobs j
    JOIN derived.dispatches d
        ON d.cluster = j.cluster AND d.job_id = j.job_id AND d.task_id IS NOT DISTINCT FROM j.task_id AND d.start = j.start
    JOIN derived.dispatch_hosts h USING (dispatch)
    WHERE j.state <> 'RESERVING' AND d.first <= $high AND d.last >= $low AND NOT EXISTS (
        FROM in_queues q
        WHERE q.cluster = j.cluster AND q.job_id = j.job_id AND q.task_id IS NOT DISTINCT FROM j.task_id
            AND q.host = h.host AND coalesce(q.queue = h.queue, true)
    )
), every AS (
    FROM placed
    UNION ALL BY NAME
    FROM jobs j WHERE NOT EXISTS (
        FROM placed p WHERE p.cluster = j.cluster AND p.job_id = j.job_id AND p.task_id IS NOT DISTINCT FROM j.task_id
    )
)
SELECT p.job_id, if(o.is_array IS false, NULL, p.task_id) AS task_id, state, start, "end", queue, host,
    cores::INTEGER AS cores, o."user", o.project, o.name, o.submitted, p.cluster, cycle
FROM every p
LEFT JOIN (FROM derived.owners SEMI JOIN jobs USING (cluster, job_id)) o ON o.cluster = p.cluster AND o.job_id = p.job_id
    AND within(if(state = 'RESERVING', p.time, start), o.since, o.until)
