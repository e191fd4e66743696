-- One row per run and host, with the host's `share` of the run; the shares of a run add up to 1. A master host that
-- is named alone gets at most its capacity, and the rest is (unplaced).
CREATE VIEW derived.placements AS
WITH capped AS (
    SELECT p.*, if(p.master_only AND c.cores < p.cores, c.cores / p.cores, NULL) AS room
    FROM derived.named_placements p
    LEFT JOIN (SELECT cluster, host, start, "end", cores FROM derived.capacity) c
        ON c.cluster = p.cluster AND c.host = p.host AND within(p.started, c.start, c."end")
)
SELECT * EXCLUDE (room, master_only) REPLACE (coalesce(room, share) AS share), false AS overflow FROM capped
UNION ALL
SELECT * EXCLUDE (room, master_only) REPLACE ('(unplaced)' AS host, 1 - room AS share), true FROM capped WHERE room IS NOT NULL;
