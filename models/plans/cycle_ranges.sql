-- Ordinals `low` to `high` of a source are the cycles with those numbers plus `shift`.
SELECT cluster, source, cycle - ordinal AS shift, min(ordinal) AS low, max(ordinal) AS high
FROM (SELECT *, cycle - row_number() OVER (PARTITION BY source ORDER BY cycle) AS island FROM derived.cycles)
GROUP BY cluster, source, cycle - ordinal, island
UNION ALL
SELECT cluster, completed_by, cycle, 0, 0 FROM derived.cycles WHERE completed_by IS NOT NULL
