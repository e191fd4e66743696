-- Runs of which a log gives only the start: they have no outcome and no `seen`. Each lasts until its job was requeued,
-- started again or deleted, or else as far as the log reaches; and no longer than its limit, which stands still
-- while it is `paused`.
WITH open AS (
    SELECT cluster, job_id, coalesce(task_id, '') AS task, submitted, started, time_limit_seconds, run,
        (started::HUGEINT << 40) + line AS place
    FROM derived.irregular_runs WHERE is_open
), marks AS (
    -- Within one second, the later line is the later event.
    SELECT cluster, job_id, coalesce(task_id, '') AS task, submitted, started AS time, started::HUGEINT << 40 AS place,
        true AS requeued
    FROM stored.runs SEMI JOIN open USING (cluster, job_id) WHERE started IS NOT NULL
    UNION ALL
    SELECT cluster, job_id, coalesce(task_id, ''), submitted, time, (time::HUGEINT << 40) + line, event = 'restart'
    FROM stored.events SEMI JOIN open USING (cluster, job_id) WHERE event IN ('restart', 'canceled', 'deleted')
), listed AS (
    SELECT o.run, max(d.last_seen) AS last, max(d.paused) AS paused
    FROM open o JOIN derived.dispatches d
        ON d.cluster = o.cluster AND d.job_id = o.job_id AND (o.task = '' OR d.task_id = o.task) AND abs(d.start - o.started) <= 60
    GROUP BY o.run
), bounded AS (
    SELECT o.*, l.paused AS listed_pause, m.time AS marked,
        m.requeued AND coalesce(m.submitted = o.submitted, true) AS requeued,
        coalesce(m.time, greatest(s.last, l.last, o.started)) AS last, l.last AS last_listed
    FROM open o
    ASOF LEFT JOIN marks m ON m.cluster = o.cluster AND m.job_id = o.job_id AND m.task = o.task AND o.place < m.place
    LEFT JOIN derived.log_ends s ON s.cluster = o.cluster
    LEFT JOIN listed l ON l.run = o.run
), pauses AS (
    SELECT run, sum(least(e.until, b.last) - e.time)::BIGINT AS logged_pause
    FROM bounded b JOIN (
        SELECT cluster, job_id, coalesce(task_id, '') AS task, time, event,
            lead(time, 1, forever()) OVER (PARTITION BY cluster, job_id, task_id ORDER BY time, line) AS until
        FROM stored.events WHERE event IN ('suspended', 'resumed')
    ) e USING (cluster, job_id, task)
    WHERE event = 'suspended' AND within(e.time, b.started, b.last) GROUP BY run
)
SELECT run, job_id, marked, paused, least(last, due) AS until, if(requeued, until, NULL) AS ended,
    CASE WHEN requeued THEN 'requeued'
        WHEN marked IS NOT NULL OR last > greatest(due, coalesce(last_listed, 0)) + 3600 AND due IS NOT NULL THEN 'unknown'
    END AS outcome
FROM (
    SELECT *, greatest(logged_pause, listed_pause, 0) AS paused, started + time_limit_seconds + paused AS due
    FROM bounded LEFT JOIN pauses USING (run)
)
