-- The records of the job ids that any plan names. One speaks for its job for at most 90 days.
WITH planned AS (
    SELECT s.cluster, job_id, time
    FROM (SELECT cluster, job_id, min(first) AS cycle FROM derived.job_spans GROUP BY ALL) s
    JOIN derived.cycles USING (cluster, cycle)
)
SELECT cluster, job_id, task_id, "user", name, "group", account, project, department, category, time_limit_seconds,
    submitted, started, ended, seen, run_number(source, line) AS run
FROM stored.runs JOIN planned USING (cluster, job_id)
WHERE coalesce(ended, seen, forever()) >= coalesce(time - 90 * 86400, 0)
