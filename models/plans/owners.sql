-- Who is behind a job id in a plan, from `since` until `until`. Ids get reused, so each owner has a stretch of time.
WITH planned AS (
    SELECT DISTINCT cluster, job_id FROM derived.job_spans
), sightings AS (
    SELECT cluster, job_id, "user", name, "group", account, project, department, category, time_limit_seconds,
        submitted, coalesce(ended, submitted) AS seen, task_id IS NOT NULL AS is_array
    FROM derived.planned_records
    UNION ALL
    -- Some listings name no owner, and leave that to another.
    SELECT cluster, job_id, coalesce("user", arg_max("user", seen) OVER (PARTITION BY cluster, job_id)),
        name, "group", account, project, department, category, time_limit_seconds,
        submitted, seen, if(state = 'submitted', NULL, task_id IS NOT NULL)
    FROM stored.jobs SEMI JOIN planned USING (cluster, job_id)
    UNION ALL BY NAME
    SELECT j.cluster, j.job_id, j."user", e.time AS seen, e.task_id IS NOT NULL AS is_array
    FROM stored.events e JOIN stored.jobs j USING (cluster, job_id, submitted) SEMI JOIN planned USING (cluster, job_id)
    WHERE e.event = 'sent'
), merged AS (
    SELECT cluster, job_id, "user",
        arg_max(COLUMNS('^(name|group|account|project|department|category|time_limit_seconds)$'), (seen, submitted, name, category)),
        min(submitted) AS submitted, bool_or(is_array) AS is_array, min(seen) AS first_seen, max(seen) AS last_seen
    FROM sightings GROUP BY cluster, job_id, "user"
), dated AS (
    -- A cycle's time can be a few seconds early, and a job can wait or run for months after our last sighting of it.
    SELECT *, coalesce(submitted - 5, first_seen - 90 * 86400) AS since FROM merged
)
SELECT *, least(lead(since) OVER (PARTITION BY cluster, job_id ORDER BY since, "user"), last_seen + 90 * 86400) AS until
FROM dated
