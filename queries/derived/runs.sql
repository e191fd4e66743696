-- Every run. It occupies its cores from `started` to `until`, for `elapsed` seconds. That is `estimated` while the run
-- is going, or if no record states its usage.
CREATE TABLE derived_request_rules AS
SELECT cluster,
    any_value(latest) FILTER (kind = 'resource' AND object = 'gpus') AS gpus_per,
    any_value(latest) FILTER (kind = 'resource' AND object = 'memory') AS memory_per,
    list(object) FILTER (kind = 'pe' AND upper(latest) = 'FALSE') AS slotless_masters
FROM (
    SELECT cluster, kind, object, arg_max(value, time) AS latest FROM stored.configuration
    WHERE (kind = 'resource' AND name = 'per') OR (kind = 'pe' AND name = 'job_is_first_task') GROUP BY ALL
) GROUP BY cluster;

-- How many times a request is granted. `apart` says that the master task has one of its own, and takes no slot.
CREATE MACRO times_granted(per, cores, hosts, apart) AS
    CASE per WHEN 'job' THEN 1 WHEN 'host' THEN coalesce(len(hosts), 1) ELSE cores + coalesce(apart, false)::INTEGER END;

CREATE VIEW derived.runs AS
WITH recorded AS (
    SELECT r.* REPLACE (
            whole_start(r.rank, r.started, r.ended, r.wall_seconds, d.started) AS started,
            coalesce(r.ended, o.ended) AS ended, coalesce(r.outcome, o.outcome) AS outcome,
            r.cpu_seconds + coalesce(d.cpu_seconds, 0) AS cpu_seconds,
            r.memory_gb_seconds + coalesce(d.memory_gb_seconds, 0) AS memory_gb_seconds,
            r.io_gb + coalesce(d.io_gb, 0) AS io_gb,
            -- Grid Engine's records give the request; only its configuration says whether that is per slot, host or job.
            -- Readers take GPUs per job, and memory and the slave tasks' requests per slot.
            CASE WHEN r.slave_gpus IS NOT NULL THEN r.gpus + r.slave_gpus * (
                    times_granted(gpus_per, r.cores, d.hosts, list_contains(slotless_masters, r.pe)) - r.cores
                )
                WHEN r.scheduler = 'gridengine' THEN r.gpus * times_granted(coalesce(gpus_per, 'job'), r.cores, d.hosts, false)
                ELSE r.gpus
            END AS gpus,
            CASE WHEN r.slave_memory_bytes IS NOT NULL THEN r.memory_bytes + r.slave_memory_bytes * (
                    times_granted(memory_per, r.cores, d.hosts, list_contains(slotless_masters, r.pe)) - r.cores
                )
                WHEN r.scheduler = 'gridengine' AND memory_per <> 'core'
                    THEN r.memory_bytes // greatest(r.cores, 1) * times_granted(memory_per, r.cores, d.hosts, false)
                ELSE r.memory_bytes
            END AS memory_bytes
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
