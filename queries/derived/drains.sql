-- The held cores of `derived.losses`, dealt out to the reservations that held them, the earliest first. A job
-- reservation goes by its number, an advance reservation by its `start`, `end` and id.
CREATE TABLE derived.drains AS
WITH held AS (
    SELECT cluster, host, greatest(start, first) AS lo, least("end", last) AS hi, held,
        row_number() OVER (ORDER BY cluster, host, start) AS stretch
    FROM derived.losses JOIN derived.spans USING (cluster) WHERE held > 0 AND lo < hi
), claims AS (
    SELECT b.cluster, b.host, o.reservation, b.start, a.time AS lo, z.until AS hi, b.cores
    FROM (FROM derived.bookings WHERE reserving AND host IS NOT NULL) b
    ASOF JOIN derived.offers o ON o.cluster = b.cluster AND o.job_id = b.job_id AND o.task = b.task AND b.first >= o.first
    JOIN derived.cycles a ON a.cluster = b.cluster AND a.cycle = b.first
    JOIN derived.cycles z ON z.cluster = b.cluster AND z.cycle = b.last
    UNION ALL BY NAME
    SELECT cluster, host, reservation_id, start, "end", start AS lo, least("end", released, forever()) AS hi, cores
    FROM derived.advance_reservations
    UNION ALL BY NAME
    SELECT cluster, host, reservation_id, a.start, a."end", started AS lo, until AS hi, -p.cores * share AS cores
    FROM derived.placements p
    JOIN (SELECT DISTINCT cluster, reservation_id, start, "end" FROM derived.advance_reservations) a
        USING (cluster, reservation_id)
), spread AS (
    -- No claim begins or ends within a stretch, so each covers a run of them.
    SELECT c.reservation, c.reservation_id, c.start, c."end", c.cores, unnest(range(a.stretch, z.stretch + 1)) AS stretch
    FROM claims c
    ASOF JOIN held a ON a.cluster = c.cluster AND a.host = c.host AND c.lo < a.hi
    ASOF JOIN held z ON z.cluster = c.cluster AND z.host = c.host AND c.hi > z.lo
    WHERE c.lo < c.hi
), wanted AS (
    SELECT stretch, reservation, reservation_id, start, "end", greatest(sum(cores), 0) AS cores FROM spread GROUP BY ALL
)
SELECT cluster, reservation, reservation_id, start, "end", lo, hi,
    dealt(held, cores, sum(cores) OVER (
        PARTITION BY stretch ORDER BY start, reservation NULLS FIRST, reservation_id, "end" ROWS UNBOUNDED PRECEDING
    )) AS held_cores
FROM wanted JOIN held USING (stretch)
QUALIFY held_cores > 0;
