-- When a queue's `first` run on each host started, and until when its `last` ran, as far as that lies in the week.
WITH placed AS (
    SELECT cluster, host, queue, gpu_type, started, until, unit_of(greatest(started, $lo), $edges, $width) AS low,
        unit_of(least(greatest(started, until), $hi - 1), $edges, $width) AS high
    FROM derived.named_placements($lo, $hi) WHERE started < $hi AND greatest(started, until) >= $lo
)
SELECT cluster, host, coalesce(queue, '') AS queue, $edges[number] AS unit, min(greatest(started, $edges[number])) AS first,
    max(least(until, $edges[number + 1], $hi)) AS last, max(gpu_type) AS gpu_type
FROM (SELECT *, unnest(numbers_between(low, high)) AS number FROM placed)
GROUP BY cluster, host, coalesce(queue, ''), number
