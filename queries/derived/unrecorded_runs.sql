-- Runs that only a plan shows: those still going, and those whose record was not loaded.
CREATE TABLE derived.unrecorded_runs AS
WITH unrecorded AS (
    FROM derived.dispatches d
    WHERE NOT EXISTS (
        FROM stored.runs r
        WHERE r.cluster = d.cluster AND r.job_id = d.job_id AND coalesce(r.task_id, '1') = coalesce(d.task_id, '1')
            -- A run starts a little after its dispatch, by a clock that may differ from the scheduler's.
            AND (d.start BETWEEN r.started - 300 AND greatest(coalesce(r.ended, r.seen, r.started + 60) - 1, r.started)
                OR (r.started IS NULL AND NOT d.going AND d.start >= r.submitted))
    )
), placed AS (
    SELECT dispatch, sum(cores)::INTEGER AS cores, min(queue) AS queue, min(host) AS host
    FROM derived.dispatch_hosts GROUP BY dispatch
)
SELECT d.cluster, d.job_id, if(o.is_array IS false, NULL, d.task_id) AS task_id,
    o.name, o."user", o."group", o.account, o.project, o.department, o.category, o.submitted, o.time_limit_seconds,
    p.queue, p.host, d.pe, coalesce(d.parallel_cores, p.cores, 1) AS cores,
    d.start AS started, least(d.last_seen, greatest(d.planned_end, d.start + if(d.planned_end IS NULL, forever(), 0))) AS until,
    if(d.going, NULL, 'unknown') AS outcome,
    -d.dispatch AS run, (d.dispatch >> 40)::INTEGER AS source, d.dispatch & (forever() - 1) AS line
FROM unrecorded d
LEFT JOIN placed p USING (dispatch)
LEFT JOIN derived.owners o ON o.cluster = d.cluster AND o.job_id = d.job_id AND within(d.start, o.since, o.until);
