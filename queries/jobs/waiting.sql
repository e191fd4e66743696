-- The jobs that wait at each cluster's moment; `tasks` says how many a row stands for. The moments lie from
-- $earliest to $latest, and $logged tells whether any is known by its events.
WITH listings AS (
    FROM moments WHERE origin = 'listing'
), log AS (
    SELECT DISTINCT e.cluster, job_id, task_id, time, event, submitted, m.as_of
    FROM stored.events e JOIN moments m ON m.cluster = e.cluster AND m.origin = 'events'
    WHERE $logged AND time BETWEEN $earliest - $longest AND $latest + $longest
        AND event IN ('pending', 'restart', 'sent', 'canceled', 'deleted')
), forgotten AS (
    -- PBS logs nothing of many a job that leaves a queue, so its submission alone is believed for a week.
    SELECT e.cluster, job_id, time AS submitted FROM stored.events e JOIN moments m USING (cluster)
    WHERE $logged AND event = 'pending' AND time BETWEEN $earliest - $longest AND m.as_of - 7 * 86400
        AND source IN (SELECT id FROM stored.sources WHERE format = 'pbs-accounting')
        AND (e.cluster, job_id) NOT IN (SELECT cluster, job_id FROM stored.jobs WHERE state <> 'submitted')
), closings AS (
    -- Of a task's thousands, only the last by the moment and the first after it can matter.
    FROM log WHERE event NOT IN ('pending', 'restart')
    QUALIFY rank() OVER (PARTITION BY cluster, job_id, task_id, time > as_of ORDER BY abs(time - as_of)) = 1
), unsent AS (
    -- Queued or requeued, and then not dispatched for as long as the log tells.
    SELECT o.cluster, o.job_id, o.task_id, o.time AS submitted
    FROM log o
    LEFT JOIN closings c ON c.cluster = o.cluster AND c.job_id = o.job_id AND c.time >= o.time
        AND coalesce(c.task_id = o.task_id, true)
        -- A start can fail within the second of its dispatch.
        AND NOT (o.event = 'restart' AND c.time = o.time AND c.submitted < o.time AND c.event = 'sent')
    WHERE o.event IN ('pending', 'restart') AND o.time <= o.as_of
    GROUP BY o.cluster, o.job_id, o.task_id, o.time, o.as_of
    HAVING count(c.time) = 0 OR (min(c.time) > o.as_of AND arg_min(c.event, (c.time, c.event <> 'sent')) <> 'sent')
), logged AS (
    -- Only a dispatch shows that an array has this task. It states the submission, which a requeue resets.
    SELECT cluster, job_id, task_id, submitted FROM log l WHERE event = 'sent' AND within(as_of, submitted, time)
        -- Where it does not, the job may have been in an earlier run.
        AND NOT EXISTS (
            FROM derived.runs($earliest, $latest) r WHERE r.cluster = l.cluster AND r.job_id = l.job_id AND r.task_id IS NOT DISTINCT FROM l.task_id
                AND r.submitted = l.submitted AND within(l.as_of, r.started, r.until) AND r.until <= l.time
                AND r.started <= $latest AND r.until > $earliest
        )
    UNION ALL
    FROM unsent u ANTI JOIN forgotten USING (cluster, job_id, submitted) WHERE NOT EXISTS (
        -- The log has a gap, but a record shows that the job ran.
        FROM stored.runs($earliest - $longest, $latest) r JOIN moments m USING (cluster)
        WHERE r.cluster = u.cluster AND r.job_id = u.job_id AND coalesce(r.task_id = u.task_id, true)
            AND r.started > u.submitted AND r.started <= m.as_of AND r.started BETWEEN $earliest - $longest AND $latest
    )
), queued AS (
    SELECT cluster, job_id, task_id, coalesce(tasks, 1) AS tasks, state, status, comment, submitted, eligible, cores, gpus,
        name, "user", "group", account, project, department, queue, pe, category, qos, gpu_type, time_limit_seconds, attributes
    FROM ({listed}) WHERE state IN ('waiting', 'held', 'error')
    UNION ALL BY NAME
    SELECT cluster, job_id, task_id, 1 AS tasks, max(submitted) AS submitted FROM logged GROUP BY cluster, job_id, task_id
), sightings AS (
    SELECT cluster, job_id, seen, submitted, cores, gpus,
        name, "user", "group", account, project, department, queue, pe, category, qos, gpu_type, time_limit_seconds
    FROM stored.jobs SEMI JOIN queued USING (cluster, job_id)
    UNION ALL BY NAME
    SELECT cluster, job_id, coalesce(started, submitted) AS seen, submitted, cores, gpus,
        name, "user", "group", account, project, department, queue, pe, category, qos, gpu_type, time_limit_seconds
    FROM stored.runs($earliest - $longest, $latest + $longest) SEMI JOIN queued USING (cluster, job_id)
    WHERE coalesce(ended, submitted, $latest) BETWEEN $earliest - $longest AND $latest + $longest
), owners AS (
    -- Ids get reused: this job is the one that was last submitted under its id.
    SELECT cluster, job_id, arg_max("user", (coalesce(submitted, seen), "user")) AS "user"
    FROM sightings JOIN moments USING (cluster) WHERE coalesce(submitted, seen) <= as_of GROUP BY ALL
), details AS (
    -- No one source tells all of a job. Each value comes from the sighting nearest to the moment that has it.
    SELECT cluster, job_id, "user",
        arg_min(COLUMNS('^(cores|gpus|name|group|account|project|department|queue|pe|category|qos|gpu_type|time_limit_seconds)$'),
            (abs(seen - as_of), category, queue)),
        max(submitted) FILTER (submitted <= as_of) AS submitted
    FROM sightings JOIN owners USING (cluster, job_id, "user") JOIN moments USING (cluster)
    GROUP BY cluster, job_id, "user"
), reserved AS (
    -- No event tells a job's size, but its reservation does.
    SELECT cluster, job_id, arg_max(cores, (until, cores))::INTEGER AS cores
    FROM derived.job_reservations r JOIN moments m USING (cluster) JOIN logged l USING (cluster, job_id)
    WHERE $logged AND since <= as_of AND until >= l.submitted GROUP BY ALL
)
SELECT q.cluster, q.job_id, task_id, tasks, state, status, comment, m.as_of,
    m.as_of - coalesce(q.submitted, d.submitted) AS wait_seconds,
    coalesce(q.cores, d.cores, r.cores) AS cores, coalesce(q.name, d.name) AS name, coalesce(q."user", d."user") AS "user",
    coalesce(q."group", d."group") AS "group", coalesce(q.account, d.account) AS account,
    coalesce(q.project, d.project) AS project, coalesce(q.department, d.department) AS department,
    coalesce(q.queue, d.queue) AS queue, coalesce(q.pe, d.pe) AS pe, coalesce(q.category, d.category) AS category,
    coalesce(q.qos, d.qos) AS qos, coalesce(q.gpu_type, d.gpu_type) AS gpu_type,
    coalesce(q.gpus, d.gpus) * times_granted(coalesce(gpus_per, 'job'), coalesce(q.cores, d.cores), NULL::VARCHAR[], false)
        AS gpus,
    eligible, attributes,
    coalesce(q.time_limit_seconds, d.time_limit_seconds) AS time_limit_seconds
FROM queued q JOIN moments m USING (cluster) LEFT JOIN details d USING (cluster, job_id)
LEFT JOIN reserved r USING (cluster, job_id)
LEFT JOIN derived.request_rules u ON u.cluster = q.cluster AND within(m.as_of, rule_from, rule_until)
