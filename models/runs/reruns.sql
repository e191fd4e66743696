-- Runs that share their job with an earlier or a later run. Ids get reused, so that is only so where the earlier run
-- was requeued or lost, and the later one was in the queue by then.
WITH broken AS (
    SELECT cluster, r.job_id, task_id, "user", started, if(is_open, o.until, r.ended) AS ended, run
    FROM derived.irregular_runs r LEFT JOIN derived.open_runs o USING (run) WHERE is_broken OR is_open
    UNION ALL
    -- Torque can be built to write an end record for each run, and only the event beside it shows the requeue.
    SELECT cluster, job_id, task_id, "user", started, ended, run_number(source, line)
    FROM (FROM stored.runs WHERE scheduler = 'pbs' AND outcome <> 'requeued') r
    SEMI JOIN (FROM stored.events WHERE event = 'restart') e
        ON e.cluster = r.cluster AND e.job_id = r.job_id AND abs(e.time - r.ended) <= 5
), pairs AS (
    -- One job can have thousands of attempts, so each is paired only with the next.
    SELECT b.job_id, b.run AS earlier, l.run AS later
    FROM broken b
    ASOF JOIN (
        SELECT cluster, job_id, task_id, "user", submitted, started, run_number(source, line) AS run
        FROM stored.runs SEMI JOIN broken USING (cluster, job_id)
        UNION ALL BY NAME SELECT cluster, job_id, task_id, "user", submitted, started, run FROM derived.unrecorded_runs
    ) l ON l.cluster = b.cluster AND l.job_id = b.job_id AND coalesce(l.task_id, '') = coalesce(b.task_id, '')
        AND coalesce(l."user", '') = coalesce(b."user", '') AND b.started < l.started
    WHERE coalesce(l.submitted <= coalesce(b.ended, b.started) + 3600, true)
    UNION ALL
    -- Starts that left no usage, of a job that then ended without a run, do not make it a job that ran.
    SELECT job_id, run, NULL FROM (FROM derived.irregular_runs WHERE is_open) r
    SEMI JOIN (FROM stored.runs WHERE outcome = 'not_started') n
        ON n.cluster = r.cluster AND n.job_id = r.job_id AND n.task_id IS NOT DISTINCT FROM r.task_id AND n.submitted = r.submitted
)
SELECT run, job_id, bool_or(is_earlier) AS has_later, bool_or(NOT is_earlier) AS has_earlier
FROM (SELECT earlier AS run, job_id, true AS is_earlier FROM pairs UNION ALL SELECT later, job_id, false FROM pairs)
WHERE run IS NOT NULL
GROUP BY run, job_id
