-- When the `first` run on each host started, and until when the `last` ran, as far as that lies in the week.
SELECT cluster, host, $edges[number] AS unit, min(greatest(started, $edges[number])) AS first,
    max(least(until, $edges[number + 1], $hi)) AS last
FROM (
    SELECT *, unnest(generate_series(
        unit_of(greatest(started, $lo), $edges, $width), unit_of(least(greatest(started, until), $hi - 1), $edges, $width)
    )) AS number
    FROM derived.named_placements($lo, $hi) WHERE started < $hi AND greatest(started, until) >= $lo
)
GROUP BY cluster, host, number
