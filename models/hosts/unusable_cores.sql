-- All that adds to or takes from the cores and memory of the `places` for a time, cut to [$lo, $hi). Runs count while
-- plans were logged, and during outages.
WITH outages AS (
    FROM derived.host_states WHERE state <> 'up' AND start < $hi AND "end" > $lo
), troubled AS (
    SELECT cluster, host FROM outages UNION SELECT cluster, host FROM derived.capacity WHERE offline > 0
), runs AS (
    SELECT cluster, host, started, until, cores * share AS busy, gpus * share AS busy_gpus, reservation_id
    FROM derived.placements($lo, $hi) p LEFT JOIN (SELECT cluster, first, until AS till FROM derived.plan_spans) USING (cluster)
    WHERE (started < till AND until > first) OR (cluster, host) IN (FROM troubled)
), spells AS (
    SELECT cluster, host, started AS start, until AS "end", busy, busy_gpus, if(reservation_id IS NULL, 0, -busy) AS set_aside
    FROM runs
    UNION ALL BY NAME
    SELECT cluster, host, serves_from AS start, serves_until AS "end", cores AS size, memory_bytes AS memory_size,
        gpus, offline
    FROM derived.capacity
    UNION ALL BY NAME SELECT cluster, host, start, "end", 1 AS unavailable FROM outages
    UNION ALL BY NAME
    SELECT cluster, host, start, "end", reserved, memory, exclusive::INTEGER AS exclusive FROM derived.claims($lo, $hi)
    WHERE reserved <> 0 OR exclusive OR EXISTS (FROM derived.capacity WHERE memory_bytes > 0)
    UNION ALL BY NAME
    SELECT r.cluster, r.host, greatest(r.start, p.first) AS start, least(r."end", r.released, p.until) AS "end",
        r.cores AS set_aside
    FROM derived.advance_reservations r JOIN derived.plan_spans p USING (cluster)
)
SELECT place, greatest(s.start, $lo) AS start, least(s."end", $hi) AS "end",
    coalesce(COLUMNS('^(size|busy|memory_size|memory|gpus|busy_gpus|unavailable|offline|exclusive|reserved|set_aside)$'), 0)::DOUBLE
FROM spells s JOIN places USING (cluster, host) WHERE s.start < s."end" AND s.start < $hi AND s."end" > $lo
