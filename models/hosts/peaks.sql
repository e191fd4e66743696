-- The most cores and GPUs that runs are known to have held at once in the week, on each host whose size nothing states.
WITH held AS (
    SELECT cluster, host, started, greatest(until, started + 1) AS until, cores * share AS cores,
        coalesce(gpus, 0) * share AS gpus,
        unnest(generate_series(
            unit_of(greatest(started, $lo), $edges, $width), unit_of(least(greatest(started, until - 1), $hi - 1), $edges, $width)
        )) AS number
    FROM derived.named_placements($lo, $hi) SEMI JOIN derived.unsized_hosts USING (cluster, host)
    WHERE fits AND started < $hi AND greatest(until, started + 1) > $lo
), numbered AS (
    -- Numbers sort several times faster than names.
    SELECT cluster, host, row_number() OVER () AS place FROM derived.unsized_hosts
), busy AS (
    SELECT place, number, sum(change) OVER so_far AS cores, sum(gpu_change) OVER so_far AS gpus
    FROM (
        SELECT place, number, unnest([greatest(started, $edges[number]), until]) AS time, unnest([cores, -cores]) AS change,
            unnest([gpus, -gpus]) AS gpu_change
        FROM held JOIN numbered USING (cluster, host)
    )
    WINDOW so_far AS (PARTITION BY place, number ORDER BY time)
)
SELECT cluster, host, $edges[number] AS unit, round(max(cores))::INTEGER AS peak, nullif(round(max(gpus)), 0)::INTEGER AS gpu_peak
FROM busy JOIN numbered USING (place) GROUP BY cluster, host, number
