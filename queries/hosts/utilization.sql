-- Capacity and its losses per group. A loss is unknown where no source could have shown it.
WITH serving AS (
    SELECT cluster, host, greatest(serves_from, s.first) AS start, least(serves_until, s.last) AS "end",
        cores, memory_bytes, origin
    FROM derived.capacity JOIN derived.spans s USING (cluster)
), watched AS (
    SELECT cluster, host, min(start) AS since FROM derived.host_states GROUP BY ALL
), planned AS (
    SELECT cluster, since, till FROM derived.plan_spans WHERE plans > 0
), spells AS (
    SELECT cluster, host, start, "end", cores AS capacity, origin = 'estimate' AS estimated FROM serving
    UNION ALL BY NAME
    SELECT cluster, host, greatest(start, since) AS start, "end", 0 AS down
    FROM serving JOIN watched USING (cluster, host)
    UNION ALL BY NAME
    SELECT cluster, host, greatest(start, since) AS start, least("end", till) AS "end",
        0 AS held, if(memory_bytes IS NULL, NULL, 0) AS stranded
    FROM serving JOIN planned USING (cluster)
    UNION ALL BY NAME
    SELECT cluster, host, greatest(start, first) AS start, least("end", last) AS "end",
        nullif(down, 0) AS down, nullif(held, 0) AS held, nullif(stranded, 0) AS stranded
    FROM derived.unusable_cores($lo, $hi) JOIN derived.spans USING (cluster)
)
SELECT {keys}bucket,
    fsum(COLUMNS('^(capacity|down|held|stranded)$') * overlap(start, "end", lo, hi)),
    coalesce(bool_or(estimated), false) AS estimated
{spells}
WHERE overlap(start, "end", lo, hi) > 0
GROUP BY ALL
