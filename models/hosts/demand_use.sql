-- How the size and the use of each of the `classes` change in each slot of five minutes. A column `late_` has the changes
-- times the seconds by which they came after the slot's start.
WITH spells AS (
    SELECT cluster, if(overflow, '@' || coalesce(queue, ''), host) AS host, started AS start, until AS "end",
        cores * share AS taken, gpus * share AS gpus_taken
    FROM derived.placements($lo, $hi) WHERE started < $hi AND until > $lo
    UNION ALL BY NAME
    SELECT cluster, host, start, "end", down + stranded AS taken, down_gpus AS gpus_taken
    FROM derived.unusable_cores($lo, $hi) WHERE down + stranded + down_gpus > 0
    UNION ALL BY NAME
    SELECT cluster, host, serves_from AS start, serves_until AS "end", cores AS size, gpus AS gpu_size FROM derived.capacity
), changes AS (
    SELECT class, taken, gpus_taken, size, gpu_size,
        unnest([greatest(start, since), least("end", till)]) AS time, unnest([1, -1]) AS sign
    FROM spells JOIN classes USING (cluster, host) WHERE greatest(start, since) < least("end", till)
)
SELECT class, (time - $lo) // 300 AS slot,
    sum(COLUMNS('^(taken|gpus_taken|size|gpu_size)$') * sign)::DOUBLE AS "\1",
    sum(COLUMNS('^(taken|gpus_taken|size|gpu_size)$') * (sign * (time % 300)))::DOUBLE AS "late_\1"
FROM changes WHERE time < $hi GROUP BY ALL
