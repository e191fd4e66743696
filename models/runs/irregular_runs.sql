-- The few records that need others to be understood. One `is_open` if a log gives only its start, and `is_broken` if its
-- job may have run again. One `is_mistimed` if it lacks its end or its true start, or a clock put its times out of order.
SELECT cluster, job_id, task_id, "user", submitted, started, ended, time_limit_seconds, line, run_number(source, line) AS run,
    outcome IS NULL AND seen IS NULL AND started IS NOT NULL AS is_open,
    outcome IN ('requeued', 'node_failure') AS is_broken,
    outcome IS NULL OR (started IS NOT NULL AND ended IS NULL) OR submitted > least(started, ended) OR started > ended
        OR whole_start(rank, started, ended, wall_seconds, NULL) <> started AS is_mistimed
FROM stored.runs WHERE is_broken OR is_mistimed
