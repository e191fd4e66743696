-- The jobs that stand, or stood, in a cycle that changed, in a later one, or in the one before.
WITH since AS (
    SELECT cluster, min(cycle) - 1 AS cycle
    FROM (SELECT cluster, cycle, hash(c) AS mark FROM added c UNION ALL SELECT cluster, cycle, hash(c) FROM removed c)
    WHERE mark NOT IN (SELECT hash(c) FROM added c INTERSECT SELECT hash(c) FROM removed c)
    GROUP BY cluster
), ordinals AS (
    SELECT source, greatest(low, cycle - shift) AS ordinal
    FROM derived.cycle_ranges JOIN since USING (cluster) WHERE high + shift >= cycle
)
SELECT job_id FROM derived.job_spans s JOIN since c ON c.cluster = s.cluster AND s.last >= c.cycle
UNION SELECT job_id FROM stored.entries e JOIN ordinals o ON o.source = e.source AND e.last >= o.ordinal
