-- Each stretch of cycles in which the plans give a waiting job one `start`, which is null where they name none.
-- The stretches of one wait share a `reservation`; `started` is when that wait ended in a dispatch.
WITH jobs AS (
    -- One number sorts several times faster than three texts.
    SELECT *, row_number() OVER (ORDER BY cluster, job_id, task)::INTEGER AS job
    FROM (SELECT DISTINCT cluster, job_id, coalesce(task_id, '1') AS task FROM derived.job_spans WHERE state = 'RESERVING')
), spans AS (
    SELECT job, s.cluster, task_id, start, first, last, "end", position, queue, cores, parallel_cores
    FROM derived.job_spans s JOIN jobs j ON j.cluster = s.cluster AND j.job_id = s.job_id AND j.task = coalesce(s.task_id, '1')
    WHERE state = 'RESERVING'
), repeated AS (
    SELECT job, start FROM spans GROUP BY ALL HAVING count(*) > 1
), marked AS (
    -- A job can change hosts and keep its start.
    SELECT *, coalesce(first > 1 + max(last) OVER (alike ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS begins
    FROM spans s SEMI JOIN repeated r ON r.job = s.job AND r.start IS NOT DISTINCT FROM s.start
    WINDOW alike AS (PARTITION BY job, start ORDER BY first, last)
), stretches AS (
    SELECT job, cluster, start, since AS first, max(last) AS last, max(task_id) AS task_id, max("end") AS "end",
        min(position) FILTER (s.first = since) AS position, min(queue) FILTER (s.first = since) AS queue,
        coalesce(max(parallel_cores), sum(cores) FILTER (s.first = since))::INTEGER AS cores
    FROM (SELECT *, max(first) FILTER (begins) OVER (PARTITION BY job, start ORDER BY first, last) AS since FROM marked) s
    GROUP BY job, cluster, start, since
    UNION ALL BY NAME
    SELECT * EXCLUDE (parallel_cores) REPLACE (coalesce(parallel_cores, cores)::INTEGER AS cores)
    FROM spans s ANTI JOIN repeated r ON r.job = s.job AND r.start IS NOT DISTINCT FROM s.start
), submissions AS (
    SELECT DISTINCT job, submitted
    FROM (
        SELECT cluster, job_id, submitted FROM stored.jobs WHERE task_id IS NULL
        -- A requeue resets one task's submission, which says nothing of the array's other tasks.
        UNION ALL SELECT cluster, job_id, submitted FROM derived.planned_records WHERE task_id IS NULL
    ) JOIN jobs USING (cluster, job_id)
    WHERE submitted IS NOT NULL
), dispatched AS (
    SELECT job, first, start
    FROM derived.dispatches d JOIN jobs j ON j.cluster = d.cluster AND j.job_id = d.job_id AND j.task = coalesce(d.task_id, '1')
), timed AS (
    SELECT s.* EXCLUDE (cluster), a.time, b.until, coalesce(b.latest, b.until) AS seen_by
    FROM stretches s
    JOIN derived.cycles a ON a.cluster = s.cluster AND a.cycle = s.first
    JOIN derived.cycles b ON b.cluster = s.cluster AND b.cycle = s.last
), followed AS (
    -- Ids get reused: whatever comes after a new submission, or after two weeks of silence, is another job.
    SELECT t.*, d.first AS dispatched_in, d.start AS dispatched, least(n.submitted - 5, t.seen_by + 14 * 86400) AS reused
    FROM timed t
    LEFT JOIN (SELECT *, lag(first, 1, 0) OVER (PARTITION BY job ORDER BY first) AS before FROM dispatched) d
        ON d.job = t.job AND t.first >= d.before AND t.first < d.first
    LEFT JOIN (SELECT *, lag(submitted, 1, 0) OVER (PARTITION BY job ORDER BY submitted) AS before FROM submissions) n
        ON n.job = t.job AND t.seen_by >= n.before AND t.seen_by < n.submitted
), parted AS (
    SELECT *, coalesce(
            lag(dispatched_in) OVER wait <= first OR (first > lag(last) OVER wait + 1 AND time >= lag(reused) OVER wait),
            false
        ) OR job IS DISTINCT FROM lag(job) OVER wait AS opens
    FROM followed WINDOW wait AS (ORDER BY job, first, start)
), numbered AS (
    -- An id of 53 bits, which a spreadsheet can hold, and which does not depend on other jobs.
    SELECT *, (hash(cluster, job_id, task, sum(opens::INTEGER) OVER wait) >> 11)::BIGINT AS reservation
    FROM parted JOIN jobs USING (job) WINDOW wait AS (PARTITION BY job ORDER BY first, start ROWS UNBOUNDED PRECEDING)
), ends AS (
    SELECT reservation, arg_max_null(if(dispatched >= reused, NULL, dispatched), first) AS started,
        arg_max_null(if(dispatched >= reused, NULL, dispatched_in), first) AS started_in
    FROM numbered GROUP BY reservation
)
SELECT cluster, reservation, job_id, task, task_id, first, last, time, until, start, "end", position, queue, cores,
    started, started_in
FROM numbered JOIN ends USING (reservation)
