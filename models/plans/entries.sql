-- Entries, with `first` and `last` as cycle numbers. Each use reads them from disk, so views take what they need from
-- the much smaller `job_spans`, `bookings` and `claims`.
SELECT e.* REPLACE (
    greatest(e.first, s.low) + s.shift AS first, least(e.last, s.high) + s.shift AS last, coalesce(n.host, e.host) AS host
), e.last AS stored_last
FROM stored.entries e
JOIN derived.cycle_ranges s ON s.source = e.source AND e.first <= s.high AND e.last >= s.low
LEFT JOIN derived.host_aliases n ON n.cluster = e.cluster AND n.name = e.host
