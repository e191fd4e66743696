-- The cores that each reservation holds at $moment, and will hold if the plan comes true.
WITH claims AS (
    SELECT s.cluster, s.host, s.lo, j.job_id, j.task, j.start, j.cores
    FROM free s JOIN job j USING (cluster, host) WHERE s.lo < j.lo
    UNION ALL BY NAME FROM unused
), ahead AS (
    SELECT cluster, job_id, task, reservation_id, start, "end", (nullif(hi, forever()) - lo) * dealt(
        unoccupied, c.cores, sum(c.cores) OVER (
            PARTITION BY cluster, host, lo ORDER BY start, job_id NULLS FIRST, task, reservation_id ROWS UNBOUNDED PRECEDING
        )) AS core_seconds
    FROM claims c JOIN free USING (cluster, host, lo)
), present AS (
    -- What the view `hosts` calls held, which includes the cores of a promise that is overdue.
    SELECT cluster, job_id, task, reservation_id, start, "end", dealt(held_cores, c.cores, sum(c.cores) OVER (
        PARTITION BY cluster, host ORDER BY start, job_id NULLS FIRST, task, reservation_id ROWS UNBOUNDED PRECEDING
    )) AS cores
    FROM (
        SELECT cluster, host, job_id, task, start, cores FROM job
        UNION ALL BY NAME FROM unused WHERE lo = $moment
    ) c JOIN available USING (cluster, host)
)
SELECT cluster, job_id, task, reservation_id, start, "end",
    coalesce(sum(cores), 0)::BIGINT AS held_cores, coalesce(sum(core_seconds), 0)::DOUBLE AS planned_held_core_seconds
FROM (FROM ahead UNION ALL BY NAME FROM present) GROUP BY ALL
