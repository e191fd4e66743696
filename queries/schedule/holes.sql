-- The maximal rectangles under `free`, once for each queue that reaches their host.
WITH rectangles AS (
    -- Each step is widened until a lower one stops it on either side.
    SELECT DISTINCT f.cluster, f.host, f.cores,
        coalesce(max(low.hi) FILTER (low.lo < f.lo), $moment) AS start, min(low.lo) FILTER (low.lo > f.lo) AS "end"
    FROM free f LEFT JOIN free low ON low.cluster = f.cluster AND low.host = f.host AND low.cores < f.cores
    WHERE f.cores > 0 GROUP BY f.cluster, f.host, f.cores, f.lo
), instances AS (
    SELECT cluster, host, queue, max(value) FILTER (fact = 'cores') AS slots,
        bool_or(fact = 'state' AND text <> 'up') AS closed
    FROM (
        SELECT cluster, host, queue, fact, value, text FROM derived.host_facts WHERE within($moment, since, until)
        UNION ALL BY NAME SELECT DISTINCT cluster, host, queue FROM derived.booked_objects WHERE level = 'Q'
    )
    -- In PBS a reservation has a queue of its own, which offers no other cores.
    ANTI JOIN (SELECT cluster, reservation_id AS queue FROM derived.advance_reservations) USING (cluster, queue)
    WHERE queue IS NOT NULL GROUP BY ALL
), room AS (
    SELECT cluster, host, queue, slots - coalesce(used, 0) AS slots
    FROM instances LEFT JOIN (
        SELECT cluster, host, queue, sum(cores) AS used FROM plan WHERE state <> 'RESERVING' GROUP BY ALL
    ) USING (cluster, host, queue)
    WHERE closed IS NOT true
), memory AS (
    SELECT cluster, host, sum(memory) AS taken FROM derived.claims JOIN chosen USING (cluster)
    WHERE cycle BETWEEN first AND last GROUP BY ALL
)
SELECT cluster, host, queue, r.cores::INTEGER AS cores, start::BIGINT AS start, r."end",
    least(r.cores, slots, a.cores - busy_cores - blocked)::INTEGER AS queue_cores,
    if(memory_bytes IS NULL, NULL, greatest(memory_bytes - coalesce(taken, 0), 0))::BIGINT AS free_memory_bytes
FROM rectangles r JOIN available a USING (cluster, host)
LEFT JOIN room USING (cluster, host) LEFT JOIN memory USING (cluster, host)
