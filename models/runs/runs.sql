-- Every run that was submitted, waited, ran or ended in the period, or states no time. It occupies its cores from
-- `started` to `until`, for `elapsed` seconds. That is `estimated` while the run is going, or if no record states its usage.
WITH every AS (
    SELECT *, run_number(source, line) AS run, if(started IS NULL, NULL, ended) AS until,
        started IS NOT NULL AND wall_seconds IS NULL AS estimated, 0 AS paused, true AS last_of_job, true AS first_of_job
    FROM stored.runs(period_start, period_end) r
    ANTI JOIN (SELECT run AS adjusted FROM derived.adjusted_runs(period_start, period_end)) ON adjusted = run_number(source, line)
    -- Their times are in order. A condition on one column lets DuckDB skip the others while it reads.
    WHERE coalesce(ended, forever()) >= period_start AND coalesce(submitted, 0) <= period_end
    UNION ALL BY NAME FROM derived.adjusted_runs(period_start, period_end)
)
-- Grid Engine's readers take GPUs per job, and memory and the slave tasks' requests per slot.
SELECT every.* REPLACE (
        CASE WHEN slave_gpus IS NOT NULL
                THEN gpus + slave_gpus * (times_granted(gpus_per, cores, step_hosts, list_contains(slotless_masters, pe)) - cores)
            WHEN scheduler = 'gridengine' AND gpus_per IS NOT NULL THEN gpus * times_granted(gpus_per, cores, step_hosts, false)
            ELSE gpus
        END AS gpus,
        CASE WHEN slave_memory_bytes IS NOT NULL THEN memory_bytes + slave_memory_bytes * (
                times_granted(memory_per, cores, step_hosts, list_contains(slotless_masters, pe)) - cores
            )
            WHEN scheduler = 'gridengine' AND memory_per <> 'core'
                THEN memory_bytes // greatest(cores, 1) * times_granted(memory_per, cores, step_hosts, false)
            ELSE memory_bytes
        END AS memory_bytes
    ),
    CASE WHEN estimated THEN until - started - paused WHEN started IS NOT NULL THEN wall_seconds ELSE 0 END AS elapsed
FROM every LEFT JOIN derived.request_rules q
    ON q.cluster = every.cluster AND within(coalesce(started, submitted, 0), rule_from, rule_until)
