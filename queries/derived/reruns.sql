-- Runs that share their job with an earlier or a later run. Ids get reused, so that is only so where the earlier run
-- was requeued or lost, and the later one was in the queue by then.
CREATE TABLE derived.reruns AS
WITH broken AS (
    SELECT cluster, job_id, task_id, "user", started, ended, run_number(source, line) AS run
    FROM stored.runs WHERE outcome IN ('requeued', 'node_failure')
), pairs AS (
    SELECT b.run AS earlier, l.run AS later
    FROM broken b
    JOIN (
        SELECT cluster, job_id, task_id, "user", submitted, started, run_number(source, line) AS run FROM stored.runs
        UNION ALL BY NAME SELECT cluster, job_id, task_id, "user", submitted, started, run FROM derived.unrecorded_runs
    ) l ON l.cluster = b.cluster AND l.job_id = b.job_id AND l.task_id IS NOT DISTINCT FROM b.task_id
    WHERE l."user" IS NOT DISTINCT FROM b."user" AND l.started > b.started
        AND coalesce(l.submitted <= coalesce(b.ended, b.started) + 3600, true)
)
SELECT run, bool_or(is_earlier) AS has_later, bool_or(NOT is_earlier) AS has_earlier
FROM (SELECT earlier AS run, true AS is_earlier FROM pairs UNION ALL SELECT later, false FROM pairs)
GROUP BY run;
