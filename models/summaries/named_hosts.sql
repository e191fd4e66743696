-- `first` and `last` are the times of the host's measured values.
SELECT block, cluster, name, kind, min(time) AS first, max(time) AS last
FROM (
    SELECT block, cluster, host AS name, 'run' AS kind, NULL::BIGINT AS time FROM stored.runs
    UNION ALL SELECT block, cluster, unnest(hosts), 'run', NULL FROM stored.runs WHERE hosts IS NOT NULL
    UNION ALL SELECT block, cluster, host, 'other', NULL FROM stored.steps
    UNION ALL SELECT block, cluster, host, 'other', NULL FROM stored.host_facts
    UNION ALL SELECT block, cluster, member, 'other', NULL FROM stored.host_groups
    UNION ALL SELECT block, cluster, host, 'other', NULL FROM stored.advance_reservations
    UNION ALL SELECT block, cluster, host, 'load', time FROM stored.host_loads
)
WHERE name IS NOT NULL GROUP BY ALL
