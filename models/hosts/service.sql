-- When a queue's `first` run on each host started, and until when its `last` ran, as far as that lies in the week.
SELECT cluster, host, coalesce(queue, '') AS queue, $edges[number] AS unit, min(greatest(started, $edges[number])) AS first,
    max(least(until, $edges[number + 1], $hi)) AS last, max(gpu_type) AS gpu_type
FROM (
    SELECT *, unnest(generate_series(
        unit_of(greatest(started, $lo), $edges, $width), unit_of(least(greatest(started, until), $hi - 1), $edges, $width)
    )) AS number
    FROM derived.named_placements($lo, $hi) WHERE started < $hi AND greatest(started, until) >= $lo
)
GROUP BY cluster, host, coalesce(queue, ''), number
