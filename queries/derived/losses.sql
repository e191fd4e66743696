-- Stretches in which some of a host's free cores were down, held or stranded. That can only be so during an outage or
-- while plans were logged, so only the runs of those times are swept.
CREATE TABLE derived.losses AS
WITH outages AS (
    FROM derived.host_states WHERE state <> 'up'
), planned AS (
    SELECT cluster, min(time) AS start, max(until) AS "end" FROM derived.cycles GROUP BY cluster
), watched AS (
    SELECT cluster, host, start, "end" FROM outages
    UNION ALL SELECT DISTINCT cluster, host, p.start, p."end" FROM derived.capacity JOIN planned p USING (cluster)
), spells AS (
    SELECT cluster, host, started AS start, until AS "end", cores * share AS busy,
        if(reservation_id IS NULL, 0, -cores * share) AS set_aside
    FROM derived.placements p
    WHERE EXISTS (
        FROM watched w WHERE w.cluster = p.cluster AND w.host = p.host AND p.started < w."end" AND p.until > w.start
    )
    UNION ALL BY NAME
    SELECT cluster, host, serves_from AS start, serves_until AS "end", cores AS size, memory_bytes AS memory_size
    FROM derived.capacity
    UNION ALL BY NAME SELECT cluster, host, start, "end", 1 AS unavailable FROM outages
    UNION ALL BY NAME
    SELECT c.cluster, c.host, a.time AS start, b.until AS "end", c.reserved, c.memory
    FROM derived.claims c
    JOIN derived.cycles a ON a.cluster = c.cluster AND a.cycle = c.first
    JOIN derived.cycles b ON b.cluster = c.cluster AND b.cycle = c.last
    UNION ALL BY NAME
    SELECT r.cluster, r.host, greatest(r.start, p.start) AS start, least(r."end", r.released, p."end") AS "end",
        r.cores AS set_aside
    FROM derived.advance_reservations r JOIN planned p USING (cluster)
), changes AS (
    SELECT cluster, host, if(sign = 1, start, "end") AS time,
        round(fsum(sign * coalesce(COLUMNS('^(busy|set_aside|size|memory_size|unavailable|reserved|memory)$'), 0)), 6)
    FROM spells, (VALUES (1), (-1)) signs(sign)
    WHERE start < "end"
    GROUP BY 1, 2, 3
), levels AS (
    SELECT cluster, host, time AS start, lead(time) OVER sweep AS "end",
        round(sum(COLUMNS(* EXCLUDE (cluster, host, time))) OVER sweep, 4)
    FROM changes
    WINDOW sweep AS (PARTITION BY cluster, host ORDER BY time)
), free AS (
    SELECT *, greatest(size - busy, 0) AS free, reserved + greatest(set_aside, 0) AS claimed FROM levels
)
SELECT cluster, host, start, "end",
    down_cores(free, unavailable > 0) AS down,
    held_cores(free, unavailable > 0, claimed) AS held,
    stranded_cores(free, unavailable > 0, claimed, memory_size > 0 AND memory >= memory_size) AS stranded
FROM free
WHERE down + held + stranded > 0;
