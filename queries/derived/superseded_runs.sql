-- Records that repeat a run under another key. A scheduler that sits on top of a resource manager keeps a clock of its
-- own, and a listing's stamps depend on a zone, so their starts can differ from those in the manager's log (rank 3+).
CREATE TABLE derived.superseded_runs AS
WITH hearsay AS (
    SELECT cluster, job_id, task_id, "user", submitted, started, ended, rank, run_number(source, line) AS run
    FROM stored.runs WHERE scheduler IN ('pbs', 'maui') AND rank < 3
), others AS (
    SELECT cluster, job_id, task_id, "user", submitted, started, ended, rank, outcome, run_number(source, line) AS run
    FROM stored.runs SEMI JOIN hearsay USING (cluster, job_id) WHERE scheduler = 'pbs'
), pairs AS (
    SELECT h.run AS heard, o.run AS other, o.outcome IS NULL AS going,
        o.started BETWEEN h.started - 5 AND coalesce(h.ended, h.started + 5)
            OR h.started BETWEEN o.started AND o.ended - 1 AS overlapping,
        o.outcome <> 'requeued' AND abs(o.submitted - h.submitted) <= 86400 AS is_last
    FROM hearsay h JOIN others o
        ON o.cluster = h.cluster AND o.job_id = h.job_id AND o.task_id IS NOT DISTINCT FROM h.task_id AND o."user" = h."user"
    WHERE o.rank > h.rank
), outranked AS (
    SELECT heard AS run FROM pairs WHERE NOT going AND (overlapping OR is_last)
)
FROM outranked
UNION
FROM derived.shifted_runs
UNION
-- A start whose end only the lesser source tells.
SELECT other FROM pairs WHERE going AND overlapping AND heard NOT IN (FROM outranked);
