-- One row per run and host, with the host's `share` of the run; the shares of a run add up to 1. A master host that
-- is named alone gets at most its capacity, and the rest is (unplaced).
WITH sides AS (
    SELECT cluster, host, start, "end", cores, unnest([false, true]) AS overflow FROM derived.host_sizes
)
SELECT p.* EXCLUDE (master_only) REPLACE (
        if(c.overflow, '(unplaced)', p.host) AS host,
        CASE WHEN c.overflow THEN 1 - c.cores / p.cores WHEN NOT c.overflow THEN c.cores / p.cores ELSE share END AS share
    ),
    c.overflow IS true AS overflow
FROM derived.named_placements(period_start, period_end) p
LEFT JOIN sides c
    ON c.cluster = p.cluster AND c.host = if(p.master_only, p.host, NULL) AND c.cores < p.cores AND within(p.started, c.start, c."end")
