-- Capacity and its losses per group of hosts. A loss is unknown where no source could have shown it.
WITH serving AS (
    SELECT cluster, host, greatest(serves_from, s.first) AS start, least(serves_until, s.last) AS "end",
        cores, gpus, memory_bytes, origin
    FROM derived.capacity JOIN derived.spans s USING (cluster) WHERE NOT out_of_service
), watched AS (
    SELECT cluster, host, min(start) AS since FROM derived.host_states GROUP BY ALL
), planned AS (
    SELECT cluster, greatest(since, resumed) AS since, least(till, paused) AS till
    FROM derived.plan_spans JOIN (
        SELECT cluster, "end" AS resumed, lead(start, 1, forever()) OVER (PARTITION BY cluster ORDER BY start) AS paused
        FROM (FROM gaps UNION ALL SELECT cluster, 0, 0 FROM derived.plan_spans)
    ) USING (cluster)
    WHERE plans > 0 AND $free_parts AND resumed < $hi AND paused > $lo
), of_hosts AS (
    SELECT cluster, host, start, "end", cores AS capacity, gpus AS gpu_capacity, origin = 'estimate' AS estimated FROM serving
    UNION ALL BY NAME
    SELECT cluster, host, greatest(start, since) AS start, "end", 0 AS down, if(gpus > 0, 0, NULL) AS gpu_down
    FROM serving JOIN watched USING (cluster, host)
    UNION ALL BY NAME
    SELECT cluster, host, greatest(start, since) AS start, least("end", till) AS "end",
        0 AS held, if(memory_bytes IS NULL, NULL, 0) AS stranded
    FROM serving JOIN planned USING (cluster)
    UNION ALL BY NAME
    SELECT cluster, host, greatest(start, first) AS start, least("end", last) AS "end",
        nullif(down, 0) AS down, nullif(held, 0) AS held, nullif(stranded, 0) AS stranded, nullif(down_gpus, 0) AS gpu_down
    FROM derived.unusable_cores($lo, $hi) u JOIN derived.spans USING (cluster)
    WHERE $free_parts OR u.down + u.down_gpus > 0
), pools AS (
    SELECT * REPLACE (nullif(queue, '') AS queue, nullif(gpu_type, '') AS gpu_type)
    FROM (
        FROM derived.pool_hosts WHERE (queue IS NOT NULL) = $of_queues AND (gpu_type IS NOT NULL) = $of_types
        UNION ALL BY NAME
        SELECT DISTINCT cluster, host, 0 AS start, forever() AS "end" FROM derived.capacity WHERE NOT ($of_queues OR $of_types)
    )
), members AS (
    -- A host that serves several of the queues in one group counts once.
    SELECT cluster, host, gpu_type, if($by_queue, queue, NULL) AS queue, min(start) AS since, max("end") AS till,
        bool_or(estimated) AS guessed
    FROM pools WHERE {wanted} GROUP BY cluster, host, gpu_type, if($by_queue, queue, NULL), if($by_queue, start, 0)
), spells AS (
    -- Most hosts serve for the same time, and are cut into pieces as one.
    SELECT {keys}greatest(start, since) AS start, least("end", till) AS "end", bool_or(estimated OR guessed) AS estimated,
        sum(COLUMNS('^((gpu_)?capacity|(gpu_)?down|held|stranded)$')::DOUBLE)
    FROM of_hosts JOIN members USING (cluster, host) GROUP BY ALL
)
SELECT {keys}bucket,
    fsum(COLUMNS('^((gpu_)?capacity|(gpu_)?down|held|stranded)$') * overlap(start, "end", lo, hi)),
    coalesce(bool_or(estimated), false) AS estimated
{spells}
WHERE overlap(start, "end", lo, hi) > 0
GROUP BY ALL
