-- The records as the accounting file has them: one that `reporting` cut at midnight is made whole again.
SELECT r.* REPLACE (whole_start(r.rank, r.started, r.ended, r.wall_seconds, d.started) AS started, coalesce(n.host, r.host) AS host),
    wall_seconds AS wallclock, user_seconds AS utime, system_seconds AS stime,
    r.cpu_seconds + coalesce(d.interim_cpu_seconds, 0) AS cpu,
    r.memory_gb_seconds + coalesce(d.interim_memory_gb_seconds, 0) AS memory,
    r.io_gb + coalesce(d.interim_io_gb, 0) AS io,
    io_wait_seconds AS iow
FROM (FROM stored.runs($lo, $hi) UNION ALL FROM stored.steps($lo, $hi) WHERE step <> '(interim)') r
LEFT JOIN (FROM derived.run_details WHERE started IS NOT NULL) d
    ON d.run = run_number(r.source, r.line) AND r.step IS NULL
LEFT JOIN derived.host_aliases n ON n.cluster = r.cluster AND n.name = r.host
WHERE scheduler = 'gridengine'
