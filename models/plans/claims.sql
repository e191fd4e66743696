-- What the plans claim on each host, in cycles `first` to `last`: cores for a job reservation, which is `due` to start,
-- running jobs' memory, and the whole host for an `exclusive` one. A reservation for such a job takes it whole too.
WITH alone AS (
    FROM derived.owners WHERE is_exclusive(category)
), claims AS (
    SELECT b.cluster, b.job_id, b.task, host, b.first, b.last, if(a.job_id IS NULL, b.cores, whole_host()) AS reserved,
        0 AS memory, reservation, b.start AS due
    FROM derived.bookings b
    LEFT JOIN alone a ON a.cluster = b.cluster AND a.job_id = b.job_id AND within(b.start, a.since, a.until)
    LEFT JOIN derived.promised_starts o ON o.cluster = b.cluster AND o.job_id = b.job_id AND o.task = b.task
        AND o.start = b.start AND b.first BETWEEN o.first AND o.last
    WHERE reserving AND in_queue AND b.start IS NOT NULL
    UNION ALL BY NAME
    SELECT cluster, job_id, host, first, last, 0 AS reserved, amount AS memory
    FROM derived.entries SEMI JOIN derived.memory_resources USING (cluster, resource)
    WHERE state <> 'RESERVING' AND level = 'H' AND kind = 'memory' AND job_id IS NOT NULL
    UNION ALL BY NAME
    SELECT cluster, job_id, host, first, last, 0 AS reserved, 0 AS memory, true AS exclusive
    FROM derived.bookings JOIN alone USING (cluster, job_id)
    WHERE NOT reserving AND in_queue AND within(start, since, until)
)
SELECT c.*, a.time AS start, z.until AS "end"
FROM claims c
JOIN derived.cycles a ON a.cluster = c.cluster AND a.cycle = c.first
JOIN derived.cycles z ON z.cluster = c.cluster AND z.cycle = c.last
