-- `first`, `last` and `first_booked` are cycles.
SELECT e.cluster, level, kind, resource, pe, queue, coalesce(n.host, e.host) AS host, sum(lines) AS lines,
    min(greatest(e.first, low) + shift) AS first, max(least(e.last, high) + shift) AS last,
    min(greatest(first_booked, low) + shift) FILTER (first_booked <= high) AS first_booked
FROM derived.entry_summary e
JOIN derived.cycle_ranges r ON r.source = e.source AND e.first <= r.high AND e.last >= r.low
LEFT JOIN derived.host_aliases n ON n.cluster = e.cluster AND n.name = e.host
WHERE level <> 'L' GROUP BY ALL
