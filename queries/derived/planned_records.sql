-- The records of the job ids that any plan names. One speaks for its job for at most 90 days, so older ones are not read.
-- during: SELECT coalesce(min(time) - 90 * 86400, if(count(*) > 0, 0, forever())), forever() FROM derived.cycles
CREATE TABLE derived.planned_records AS
SELECT cluster, job_id, task_id, "user", name, "group", account, project, department, category, time_limit_seconds,
    submitted, started, ended, seen, run_number(source, line) AS run
FROM stored.runs SEMI JOIN derived.stays USING (cluster, job_id)
WHERE coalesce(ended, seen, forever()) >= (SELECT coalesce(min(time) - 90 * 86400, 0) FROM derived.cycles);
