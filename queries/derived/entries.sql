-- Entries, with `first` and `last` as cycle numbers. Each use reads them from disk, so views take what they need from
-- the much smaller `stays`, `bookings` and `claims`.
CREATE VIEW derived.entries AS
SELECT e.* REPLACE (
    greatest(e.first, s.low) + s.shift AS first, least(e.last, s.high) + s.shift AS last, n.host AS host
), e.last AS stored_last
FROM stored.entries e
JOIN derived.stretches s ON s.source = e.source AND e.first <= s.high AND e.last >= s.low
LEFT JOIN derived.host_names n ON n.cluster = e.cluster AND n.name = e.host;
