-- The records of the job ids that any plan names. A record speaks for a job for at most 90 days, so older ones are not
-- read. The variable makes that bound a constant, by which whole parts are skipped.
SET VARIABLE records_since = (SELECT coalesce(min(time) - 90 * 86400, 0) FROM derived.cycles);
SET VARIABLE any_plans = EXISTS (FROM derived.cycles);

CREATE TABLE derived.planned_records AS
SELECT cluster, job_id, task_id, "user", name, "group", account, project, department, category, time_limit_seconds,
    submitted, started, ended, seen, run_number(source, line) AS run
FROM (
    FROM stored.runs WHERE ended >= getvariable('records_since')
    UNION ALL
    FROM stored.runs WHERE ended IS NULL AND coalesce(seen, started, submitted, forever()) >= getvariable('records_since')
)
SEMI JOIN derived.stays USING (cluster, job_id)
WHERE getvariable('any_plans');
