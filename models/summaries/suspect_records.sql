SELECT block, cluster, job_id, task_id, suspect AS reason, stated, counted, source, line, submitted, started, ended
FROM (FROM stored.runs UNION ALL FROM stored.steps) WHERE suspect IS NOT NULL
