-- What held each host up to $moment, by the runs in `placed`, and what `plan` has in store after it.
-- A job that both tell of comes once.
WITH near AS MATERIALIZED (
    -- Runs outside the period matter only where the plan may tell of them.
    FROM placed WHERE started <= $moment + 300 AND ((started < $hi AND until >= $lo) OR until >= $planned - $linger)
), held AS (
    FROM near WHERE started <= $moment
), dispatched AS (
    -- A run starts a little after its dispatch, by a clock that may differ from the scheduler's. One that starts just
    -- after the moment is not yet known, but keeps its dispatch from being taken for an earlier attempt's.
    SELECT p.cluster, p.job_id, p.task_id, run, started, reservation_id, h.task_id AS run_task,
        outcome IS NOT NULL AND until <= $moment AND (run > 0 OR until < time) AS over
    FROM plan p JOIN near h
        ON h.cluster = p.cluster AND h.job_id = p.job_id AND coalesce(h.task_id, '1') = coalesce(p.task_id, '1')
    WHERE p.state <> 'RESERVING' AND abs(started - p.start) <= 300
    QUALIFY row_number() OVER (PARTITION BY p.cluster, p.job_id, p.task_id ORDER BY abs(started - p.start), run) = 1
        AND started <= $moment
), planned AS (
    SELECT p.cluster, p.job_id, if(d.run IS NULL, p.task_id, d.run_task) AS task_id, state,
        coalesce(d.started, p.start) AS start,
        -- A job that overruns its limit still holds its cores.
        if(state = 'RESERVING' OR "end" IS NULL, "end", greatest("end", $moment)) AS "end",
        coalesce(host, '(unplaced)') AS host, cores, queue, "user", project, name, submitted, d.reservation_id,
        false AS estimated_place
    FROM plan p LEFT JOIN dispatched d
        ON d.cluster = p.cluster AND d.job_id = p.job_id AND d.task_id IS NOT DISTINCT FROM p.task_id
    WHERE d.over IS NOT true AND NOT EXISTS (
        FROM held h
        WHERE p.state = 'RESERVING' AND h.cluster = p.cluster AND h.job_id = p.job_id
            AND coalesce(h.task_id, '1') = coalesce(p.task_id, '1') AND h.started > p.time
    )
), unplanned AS (
    SELECT h.*, until > $moment OR (
        outcome IS NULL AND until >= $moment - 3600 AND started >= coalesce(c.time, started)
    ) AS going
    FROM held h
    LEFT JOIN (SELECT DISTINCT cluster, time FROM plan) c USING (cluster)
    ANTI JOIN (FROM dispatched WHERE NOT over) USING (run)
), every AS (
    FROM planned
    UNION ALL BY NAME
    SELECT * EXCLUDE (run, started, until, time_limit_seconds, going, outcome), started AS start,
        if(going, 'RUNNING', 'FINISHED') AS state, if(going, NULL, outcome) AS outcome,
        if(going, greatest($moment, started + time_limit_seconds), until) AS "end"
    FROM unplanned
)
SELECT cluster, job_id, task_id, state, start, "end", host, round(cores::DOUBLE, 4) AS cores, queue,
    "user", project, name, submitted, outcome, reservation_id, estimated_place
FROM every
WHERE start IS NULL OR (start < $hi AND (coalesce("end", forever()) > $lo OR start >= $lo))
ORDER BY cluster, start, length(job_id), job_id, length(task_id), task_id, host, queue
