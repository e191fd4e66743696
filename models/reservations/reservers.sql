-- The job behind each reservation.
WITH waits AS (
    SELECT cluster, reservation, job_id, max(task_id) AS task_id, max(time) AS time FROM derived.promised_starts GROUP BY ALL
)
SELECT w.cluster, reservation, w.job_id, if(o.is_array IS false, NULL, w.task_id) AS task_id,
    o.name, o."user", o.project, o.submitted
FROM waits w
LEFT JOIN derived.owners o ON o.cluster = w.cluster AND o.job_id = w.job_id AND within(w.time, o.since, o.until)
