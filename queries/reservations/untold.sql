-- Slurm's reservations in which a job may have run without its record saying so. sacct can lack the field, and leaves
-- out the name of a reservation that was changed.
WITH known AS (
    SELECT cluster, reservation_id, false AS numbered FROM derived.advance_reservations
    UNION SELECT cluster, object, true FROM stored.configuration WHERE kind = 'reservation' AND name = 'id'
), placed AS (
    SELECT cluster, host, started, numbered FROM derived.placements($lo, $hi) LEFT JOIN known USING (cluster, reservation_id)
    WHERE list_contains($clusters::VARCHAR[], cluster)
), naming AS (
    SELECT cluster, bool_or(numbered) AS by_number FROM placed WHERE numbered IS NOT NULL GROUP BY ALL
), changed AS (
    SELECT DISTINCT cluster, reservation_id, true AS is_changed
    FROM derived.advance_reservations a JOIN derived.advance_reservations b USING (cluster, reservation_id)
    WHERE a."end" = b.start
), entered AS (
    SELECT DISTINCT r.cluster, r.reservation_id, r.start, r.host, r.cores
    FROM (FROM placed WHERE numbered IS NULL) p
    ASOF JOIN derived.advance_reservations r ON r.cluster = p.cluster AND r.host = p.host AND started >= r.start
    WHERE started < least(r."end", r.released, $hi)
)
SELECT DISTINCT cluster, reservation_id, start
FROM entered LEFT JOIN naming USING (cluster) LEFT JOIN changed USING (cluster, reservation_id)
LEFT JOIN (SELECT cluster, host, max(cores) AS size FROM derived.capacity GROUP BY ALL) USING (cluster, host)
-- Other jobs do run beside reserved cores. That raises no doubt if the records are seen to name such a reservation.
WHERE NOT coalesce(cores < size AND (by_number OR (NOT by_number AND is_changed IS NULL)), false)
