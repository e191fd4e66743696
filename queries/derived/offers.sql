-- Each stretch of cycles in which the plans give a waiting job one `start`, which is null where they name none.
-- The stretches of one wait share a `reservation`; `started` is when that wait ended in a dispatch.
CREATE TABLE derived.offers AS
WITH spans AS (
    SELECT cluster, job_id, coalesce(task_id, '1') AS task, start, first, last, max(task_id) AS task_id,
        max("end") AS "end", min(position) AS position, min(queue) AS queue, sum(cores) AS cores,
        max(parallel_cores) AS parallel_cores
    FROM derived.stays WHERE state = 'RESERVING'
    GROUP BY cluster, job_id, coalesce(task_id, '1'), start, first, last
), marked AS (
    -- A job can change hosts and keep its start.
    SELECT *, coalesce(first > 1 + max(last) OVER (alike ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS begins
    FROM spans WINDOW alike AS (PARTITION BY cluster, job_id, task, start ORDER BY first, last)
), stretches AS (
    SELECT cluster, job_id, task, start, since AS first, max(last) AS last, max(task_id) AS task_id, max("end") AS "end",
        min(position) FILTER (s.first = since) AS position, min(queue) FILTER (s.first = since) AS queue,
        coalesce(max(parallel_cores), sum(cores) FILTER (s.first = since))::INTEGER AS cores
    FROM (
        SELECT *, max(first) FILTER (begins) OVER (PARTITION BY cluster, job_id, task, start ORDER BY first, last) AS since
        FROM marked
    ) s
    GROUP BY cluster, job_id, task, start, since
), submissions AS (
    SELECT DISTINCT cluster, job_id, submitted
    FROM (
        SELECT cluster, job_id, submitted FROM stored.jobs WHERE task_id IS NULL
        -- A requeue resets one task's submission, which says nothing of the array's other tasks.
        UNION ALL SELECT cluster, job_id, submitted FROM derived.planned_records WHERE task_id IS NULL
    ) SEMI JOIN stretches USING (cluster, job_id)
    WHERE submitted IS NOT NULL
), timed AS (
    SELECT s.*, a.time, b.until, coalesce(b.latest, b.until) AS seen_by
    FROM stretches s
    JOIN derived.cycles a ON a.cluster = s.cluster AND a.cycle = s.first
    JOIN derived.cycles b ON b.cluster = s.cluster AND b.cycle = s.last
), followed AS (
    -- Ids get reused: whatever comes after a new submission, or after two weeks of silence, is another job.
    SELECT t.*, d.first AS dispatched_in, d.start AS dispatched,
        least(n.submitted - 5, t.seen_by + 14 * 86400) AS reused
    FROM timed t
    ASOF LEFT JOIN (SELECT *, coalesce(task_id, '1') AS task FROM derived.dispatches SEMI JOIN stretches USING (cluster, job_id)) d
        ON d.cluster = t.cluster AND d.job_id = t.job_id AND d.task = t.task AND t.first < d.first
    ASOF LEFT JOIN submissions n ON n.cluster = t.cluster AND n.job_id = t.job_id AND t.seen_by < n.submitted
), parted AS (
    SELECT *, coalesce(
            lag(dispatched_in) OVER job <= first OR (first > lag(last) OVER job + 1 AND time >= lag(reused) OVER job),
            false
        ) OR row_number() OVER job = 1 AS opens
    FROM followed WINDOW job AS (PARTITION BY cluster, job_id, task ORDER BY first, start)
), numbered AS (
    SELECT *, sum(opens::INTEGER) OVER (ORDER BY cluster, job_id, task, first, start)::BIGINT AS reservation FROM parted
)
SELECT cluster, reservation, job_id, task, task_id, first, last, time, until, start, "end", position, queue, cores,
    arg_max_null(if(dispatched >= reused, NULL, dispatched), first) OVER (PARTITION BY reservation) AS started,
    arg_max_null(if(dispatched >= reused, NULL, dispatched_in), first) OVER (PARTITION BY reservation) AS started_in
FROM numbered;
