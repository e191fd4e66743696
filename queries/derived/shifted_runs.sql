-- Slurm records that repeat a run at another time, because one dump was read in the wrong zone. Zones differ by whole
-- quarters of an hour, and a job ends for good only once, so two such ends are one. That shows which sources disagree,
-- and so which of their earlier attempts are one too. The usual precedence picks the record that counts.
CREATE TABLE derived.shifted_runs AS
WITH repeated AS (
    SELECT hash(job_id, task_id, key_time % 900) AS mark FROM stored.runs WHERE scheduler = 'slurm'
    GROUP BY mark HAVING min(source) < max(source)
), suspects AS (
    SELECT cluster, job_id, coalesce(task_id, '') AS task, "user", key_time, source, run_number(source, line) AS run,
        outcome NOT IN ('requeued', 'node_failure') AS final, (ended - key_time) % 900 AS span,
        (outcome IS NOT NULL, rank, completeness, -key_time) AS standing
    FROM stored.runs SEMI JOIN repeated ON mark = hash(job_id, task_id, key_time % 900) WHERE scheduler = 'slurm'
), pairs AS (
    SELECT a.run, least(a.source, b.source) AS one, greatest(a.source, b.source) AS other,
        a.final AND b.final AS proven, a.span = b.span AS alike, a.final IS NULL AS going
    FROM suspects a JOIN suspects b USING (cluster, job_id, task, "user")
    WHERE a.source <> b.source AND a.standing < b.standing
        AND (a.key_time - b.key_time) % 900 = 0 AND abs(a.key_time - b.key_time) <= 26 * 3600
)
SELECT run FROM pairs WHERE proven OR going
UNION
SELECT run FROM pairs SEMI JOIN (FROM pairs WHERE proven) proofs USING (one, other) WHERE alike;
