-- All that adds to or takes from the cores and memory of the `places` for a time. Runs count while plans were logged,
-- from $lo to $hi, and during outages, which lie from $down_from to $down_until.
WITH outages AS (
    FROM derived.host_states WHERE state <> 'up'
), planned AS (
    SELECT cluster, min(time) AS start, max(until) AS "end" FROM derived.cycles GROUP BY cluster
), runs AS (
    SELECT cluster, host, started, until, cores * share AS busy, reservation_id
    FROM derived.placements WHERE started < $hi AND until > $lo
    UNION ALL
    SELECT cluster, host, started, until, cores * share, reservation_id FROM derived.placements p
    WHERE started < $down_until AND until > $down_from AND (started >= $hi OR until <= $lo) AND EXISTS (
        FROM outages o WHERE o.cluster = p.cluster AND o.host = p.host AND p.started < o."end" AND p.until > o.start
    )
), spells AS (
    SELECT cluster, host, started AS start, until AS "end", busy, if(reservation_id IS NULL, 0, -busy) AS set_aside FROM runs
    UNION ALL BY NAME
    SELECT cluster, host, serves_from AS start, serves_until AS "end", cores AS size, memory_bytes AS memory_size
    FROM derived.capacity
    UNION ALL BY NAME SELECT cluster, host, start, "end", 1 AS unavailable FROM outages
    UNION ALL BY NAME
    SELECT c.cluster, c.host, a.time AS start, b.until AS "end", c.reserved, c.memory
    FROM derived.claims c
    JOIN derived.cycles a ON a.cluster = c.cluster AND a.cycle = c.first
    JOIN derived.cycles b ON b.cluster = c.cluster AND b.cycle = c.last
    WHERE c.reserved <> 0 OR EXISTS (FROM derived.capacity WHERE memory_bytes > 0)
    UNION ALL BY NAME
    SELECT r.cluster, r.host, greatest(r.start, p.start) AS start, least(r."end", r.released, p."end") AS "end",
        r.cores AS set_aside
    FROM derived.advance_reservations r JOIN planned p USING (cluster)
)
SELECT place, start, "end", coalesce(COLUMNS('^(size|busy|memory_size|memory|unavailable|reserved|set_aside)$'), 0)::DOUBLE
FROM spells JOIN places USING (cluster, host) WHERE start < "end"
