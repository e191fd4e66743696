-- Runs that only a plan shows: those still going, and those whose record is missing or states no start.
WITH pairs AS (
    -- A run starts a little after its dispatch, by a clock that may differ from the scheduler's.
    SELECT dispatch, run, d.start, d.witnessed, abs(d.start - r.started) AS apart
    FROM derived.dispatches d JOIN derived.planned_records r
        ON r.cluster = d.cluster AND r.job_id = d.job_id AND coalesce(r.task_id, '1') = coalesce(d.task_id, '1')
    WHERE d.start BETWEEN r.started - 300 AND greatest(coalesce(r.ended, r.seen, r.started + 60) - 1, r.started)
), recorded AS (
    -- Listings can state one start in several ways. But where the scheduler was seen to start a job twice, a record
    -- stands for the nearer start alone.
    SELECT dispatch FROM pairs JOIN (SELECT run, arg_min(start, (apart, start)) AS nearest FROM pairs GROUP BY run) USING (run)
    WHERE NOT witnessed OR start = nearest
    UNION ALL
    -- A start that failed is gone from the next plan. One that stayed held its cores, whatever its record says: the
    -- record of a job that was lost with its host has no times either.
    SELECT dispatch FROM derived.dispatches d JOIN derived.planned_records r
        ON r.cluster = d.cluster AND r.job_id = d.job_id AND coalesce(r.task_id, '1') = coalesce(d.task_id, '1')
    WHERE r.started IS NULL AND NOT d.going AND d.first = d.last AND d.start >= r.submitted
), unrecorded AS (
    FROM derived.dispatches ANTI JOIN recorded USING (dispatch)
), placed AS (
    SELECT dispatch, sum(cores)::INTEGER AS cores, min(queue) AS queue, min(host) AS host
    FROM derived.dispatch_hosts GROUP BY dispatch
), cards AS (
    SELECT dispatch, sum(amount) AS gpus
    FROM (
        SELECT dispatch, host, max(amount) AS amount FROM derived.entries e JOIN unrecorded USING (cluster, job_id, task_id, start)
        WHERE kind = 'gpus' AND level = 'H' AND e.state <> 'RESERVING' GROUP BY ALL
    )
    GROUP BY dispatch
)
SELECT d.cluster, d.job_id, if(o.is_array IS false, NULL, d.task_id) AS task_id,
    o.name, o."user", o."group", o.account, o.project, o.department, o.category, o.submitted, o.time_limit_seconds,
    p.queue, p.host, d.pe, coalesce(d.parallel_cores, p.cores, 1) AS cores, gpus,
    d.start AS started, d.paused,
    least(d.last_seen, d.paused + greatest(d.planned_end, d.start + if(d.planned_end IS NULL, forever(), 0))) AS until,
    if(d.going, NULL, 'unknown') AS outcome,
    nullif(regexp_extract(p.queue, '^[RSM][0-9]+$'), '') AS reservation_id,  -- in PBS it has a queue of that name
    -d.dispatch AS run, (d.dispatch >> 40)::INTEGER AS source, d.dispatch & (forever() - 1) AS line
FROM unrecorded d
LEFT JOIN placed p USING (dispatch) LEFT JOIN cards USING (dispatch)
LEFT JOIN derived.owners o ON o.cluster = d.cluster AND o.job_id = d.job_id AND within(d.start, o.since, o.until)
