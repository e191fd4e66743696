-- Every run. It occupies its cores from `started` to `until`, for `elapsed` seconds. That is `estimated` while the run
-- is going, or if no record states its usage.
CREATE TABLE derived_request_rules AS
SELECT cluster,
    arg_max(value, time) FILTER (object = 'gpus') = 'core' AS gpus_per_core,
    arg_max(value, time) FILTER (object = 'memory') = 'job' AS memory_per_job
FROM stored.configuration WHERE kind = 'resource' AND name = 'per' GROUP BY cluster;

CREATE VIEW derived.runs AS
WITH recorded AS (
    SELECT r.* REPLACE (
            whole_start(r.rank, r.started, r.ended, r.wall_seconds, d.started) AS started,
            coalesce(r.ended, o.ended) AS ended, coalesce(r.outcome, o.outcome) AS outcome,
            r.cpu_seconds + coalesce(d.cpu_seconds, 0) AS cpu_seconds,
            r.memory_gb_seconds + coalesce(d.memory_gb_seconds, 0) AS memory_gb_seconds,
            r.io_gb + coalesce(d.io_gb, 0) AS io_gb,
            -- Grid Engine's records give the request; only its configuration says whether that is per slot.
            r.gpus * if(rules.gpus_per_core AND r.scheduler = 'gridengine', r.cores, 1) AS gpus,
            r.memory_bytes // if(rules.memory_per_job AND r.scheduler = 'gridengine', greatest(r.cores, 1), 1) AS memory_bytes
        ),
        run_number(r.source, r.line) AS run,
        CASE WHEN r.started IS NOT NULL THEN coalesce(
            r.ended, o.until, least(greatest(r.seen, r.started), r.started + r.time_limit_seconds)
        ) END AS until,
        r.started IS NOT NULL AND (r.ended IS NULL OR r.wall_seconds IS NULL) AS estimated,
        if(len(d.hosts) > 1, d.hosts, NULL) AS step_hosts
    FROM stored.runs r
    LEFT JOIN (FROM derived.run_details WHERE key_time BETWEEN getvariable('reach').low AND getvariable('reach').high) d
        ON d.run = run_number(r.source, r.line)
    LEFT JOIN derived.open_runs o ON o.run = run_number(r.source, r.line)
    LEFT JOIN derived_request_rules rules USING (cluster)
    ANTI JOIN derived.superseded_runs s ON s.run = run_number(r.source, r.line)
), every AS (
    FROM recorded UNION ALL BY NAME SELECT *, true AS estimated, started AS key_time FROM derived.unrecorded_runs
)
SELECT every.*,
    CASE WHEN estimated THEN until - started WHEN started IS NOT NULL THEN wall_seconds ELSE 0 END AS elapsed,
    again.has_later IS NOT true AS last_of_job,
    again.has_earlier IS NOT true AS first_of_job
FROM every LEFT JOIN derived.reruns again USING (run);
