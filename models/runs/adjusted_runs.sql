-- The runs that are more than their own record: other records or plans add to them, they have not ended, or a
-- clock put their times out of order.
WITH special AS MATERIALIZED (
    SELECT job_id, run FROM derived.run_details UNION SELECT job_id, run FROM derived.reruns
    UNION SELECT job_id, run FROM derived.irregular_runs WHERE is_mistimed
), listed AS (
    -- Between two dumps of records, the plans tell that a run goes on.
    SELECT run_number(source, line) AS run, max(last_seen) AS last_seen, max(paused) AS paused
    FROM stored.runs r JOIN derived.dispatches d
        ON d.cluster = r.cluster AND d.job_id = r.job_id AND coalesce(d.task_id, '1') = coalesce(r.task_id, '1')
    WHERE outcome IS NULL AND seen IS NOT NULL AND abs(d.start - r.started) <= 60 GROUP BY ALL
), recorded AS (
    SELECT r.* REPLACE (
            whole_start(r.rank, r.started, r.ended, r.wall_seconds, d.started) AS started,
            coalesce(r.ended, o.ended) AS ended, coalesce(r.outcome, o.outcome) AS outcome,
            greatest(r.max_memory_bytes, d.max_memory_bytes) AS max_memory_bytes,
            r.cpu_seconds + coalesce(d.cpu_seconds, 0) AS cpu_seconds,
            r.memory_gb_seconds + coalesce(d.memory_gb_seconds, 0) AS memory_gb_seconds,
            r.io_gb + coalesce(d.io_gb, 0) AS io_gb
        ),
        if(r.ended IS NULL, greatest(stated_pause(r.attributes), l.paused, o.paused, 0), 0) AS pause,
        CASE WHEN r.started IS NOT NULL THEN coalesce(
            r.ended, o.until, least(greatest(r.seen, r.started, l.last_seen), r.started + r.time_limit_seconds + pause)
        ) END AS until,
        r.started IS NOT NULL AND (r.ended IS NULL OR r.wall_seconds IS NULL) AS estimated,
        if(len(d.hosts) > 1, d.hosts, NULL) AS step_hosts
    FROM (SELECT *, run_number(source, line) AS run FROM stored.runs) r SEMI JOIN special USING (job_id, run)
    LEFT JOIN derived.run_details d USING (run)
    LEFT JOIN derived.open_runs o USING (run) LEFT JOIN listed l USING (run)
), every AS (
    FROM recorded UNION ALL BY NAME SELECT * RENAME (paused AS pause), true AS estimated, started AS key_time FROM derived.unrecorded_runs
)
SELECT every.* EXCLUDE (pause), least(pause, greatest(until - started, 0)) AS paused,
    again.has_later IS NOT true AS last_of_job, again.has_earlier IS NOT true AS first_of_job
FROM every LEFT JOIN derived.reruns again USING (run)
