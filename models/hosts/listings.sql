-- The moments at which a listing named all hosts. A command can also be asked about a few, so one that names under half
-- of those that ran jobs in the week before is not believed.
WITH working AS (
    SELECT cluster, unit, count(DISTINCT host) AS hosts FROM derived.service WHERE host <> '(unplaced)' GROUP BY ALL
)
SELECT DISTINCT l.cluster, l.time
FROM (FROM stored.host_facts WHERE fact = 'listed') l
ASOF LEFT JOIN working w ON w.cluster = l.cluster AND w.unit <= l.time
WHERE 2 * l.value >= coalesce(w.hosts, 0)
