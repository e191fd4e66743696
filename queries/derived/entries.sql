-- Entries, with `first` and `last` as cycle numbers.
CREATE TABLE derived.entries AS
WITH stretches AS (
    SELECT cluster, source, cycle - ordinal AS shift, min(ordinal) AS low, max(ordinal) AS high
    FROM (SELECT *, cycle - row_number() OVER (PARTITION BY source ORDER BY cycle) AS island FROM derived.cycles)
    GROUP BY cluster, source, cycle - ordinal, island
    UNION ALL
    SELECT cluster, completed_by, cycle, 0, 0 FROM derived.cycles WHERE completed_by IS NOT NULL
)
SELECT e.* REPLACE (
    greatest(e.first, s.low) + s.shift AS first, least(e.last, s.high) + s.shift AS last, n.host AS host
)
FROM stored.entries e
JOIN stretches s ON s.source = e.source AND e.first <= s.high AND e.last >= s.low
LEFT JOIN derived.host_names n ON n.cluster = e.cluster AND n.name = e.host;
