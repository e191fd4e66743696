-- All that adds to the size, the use or the queue of each of the `pools` for a time, cut to [$lo, $hi) and to the data.
WITH members AS MATERIALIZED (
    SELECT place, m.cluster, host, start, "end"
    FROM derived.pool_hosts m JOIN pools p
        ON p.cluster = m.cluster AND p.queue IS NOT DISTINCT FROM m.queue AND p.gpu_type IS NOT DISTINCT FROM m.gpu_type
    WHERE start < $hi AND "end" > $lo
), runs AS MATERIALIZED (
    SELECT cluster, coalesce(queue, '') AS queue, host, overflow, started, until, cores * share AS cores, gpus * share AS gpus
    FROM derived.placements($lo, $hi) WHERE started < $hi AND until > $lo
), on_hosts AS (
    SELECT cluster, host, started AS start, until AS "end", cores AS taken, gpus AS gpus_taken FROM runs WHERE NOT overflow
    UNION ALL BY NAME
    SELECT cluster, host, start, "end", down + stranded AS taken, down_gpus AS gpus_taken
    FROM derived.unusable_cores($lo, $hi) WHERE down + stranded + down_gpus > 0
    UNION ALL BY NAME
    SELECT cluster, host, serves_from AS start, serves_until AS "end", cores AS size, gpus AS gpu_size FROM derived.capacity
), waits AS MATERIALIZED (
    -- A job that is on hold, or waits for another, does not wait for hardware.
    SELECT place, greatest(submitted, least(eligible, started)) AS start, started AS "end", cores, gpus
    FROM (
        SELECT r.cluster, coalesce(queue, '') AS queue, submitted, coalesce(eligible, submitted) AS eligible, started, cores, gpus,
            unnest(if(gpus > 0 AND g.gpu_type IS NOT NULL, [0, 1, 2], [0])) AS side, g.gpu_type
        FROM derived.runs($lo, $hi) r
        LEFT JOIN derived.host_aliases a ON a.cluster = r.cluster AND a.name = r.host
        LEFT JOIN derived.gpu_hosts g ON g.cluster = r.cluster AND g.host = coalesce(a.host, r.host)
        WHERE first_of_job AND started >= submitted
    ) w JOIN pools p ON p.cluster = w.cluster AND p.queue IS NOT DISTINCT FROM if(side = 2, NULL, w.queue)
        AND p.gpu_type IS NOT DISTINCT FROM if(side = 0, NULL, w.gpu_type)
), spells AS (
    SELECT place, greatest(h.start, m.start) AS start, least(h."end", m."end") AS "end", taken, gpus_taken, size, gpu_size
    FROM on_hosts h JOIN members m USING (cluster, host)
    UNION ALL BY NAME
    -- Wherever the rest of a parallel run was, it was on its queue's hosts.
    SELECT place, started AS start, until AS "end", cores AS taken
    FROM runs JOIN pools USING (cluster, queue) WHERE overflow AND gpu_type IS NULL
    UNION ALL BY NAME
    SELECT place, start, "end", 1 AS jobs, cores AS queued, (gpus > 0)::INTEGER AS gpu_jobs, gpus AS queued_gpus,
        if(gpus > 0, cores, 0) AS queued_with_gpus
    FROM waits WHERE start < "end"
    UNION ALL BY NAME
    -- Over the one second that these last, they add up to themselves.
    SELECT place, min(w."end") AS start, min(w."end") + 1 AS "end", count(*) AS starts, sum(w."end" - w.start) AS wait
    FROM waits w WHERE within(w."end", $lo, $hi) GROUP BY place, w."end" // 3600
), cut AS (
    SELECT s.* REPLACE (greatest(start, $lo, first) AS start, least("end", $hi, last + 1) AS "end")
    FROM spells s JOIN pools USING (place)
)
SELECT place, start, "end", coalesce(fsum(COLUMNS(* EXCLUDE (place, start, "end"))), 0)
FROM cut WHERE start < "end" GROUP BY place, start, "end"
