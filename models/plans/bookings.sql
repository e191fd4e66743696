-- What each job holds or reserves from cycle `first` to `last`. A change of state, or of file, begins a new row for
-- the same booking. The `place` is a host, or else a cluster-wide consumable or a quota. Within a pass, `position`
-- orders the bookings that it made by their priority.
SELECT cluster, job_id, task_id, coalesce(task_id, '1') AS task, state, state = 'RESERVING' AS reserving,
    start, coalesce("end", forever()) AS "end", if(level = 'Q', host, object || ':' || resource) AS place,
    level = 'Q' AS in_queue, host, queue, if(level = 'Q', amount, 0) AS cores, first, last,
    run_number(source, line) AS position
FROM derived.entries
WHERE level IN ('G', 'L', 'Q') AND job_id IS NOT NULL AND (level <> 'Q' OR kind = 'cores')
