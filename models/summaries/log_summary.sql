-- `kind` is `host` for what configuration files tell too, and `queue` for the events that show who waits.
SELECT block, cluster, source, kind, min(first) AS first, max(last) AS last
FROM (
    SELECT block, cluster, source, 'step' AS kind, started AS first, ended AS last FROM stored.steps
    UNION ALL SELECT block, cluster, source, 'pass', not_before, NULL FROM stored.cycles WHERE kind = 'pass'
    UNION ALL SELECT block, cluster, source, if(state = 'submitted', 'submission', 'listing'), seen, seen FROM stored.jobs
    UNION ALL
    SELECT block, cluster, source, if(event IN ('pending', 'sent', 'deleted', 'canceled'), 'queue', 'event'), time, time
    FROM stored.events
    UNION ALL SELECT block, cluster, source, 'share', time, time FROM stored.shares WHERE usage IS NOT NULL
    UNION ALL SELECT block, cluster, source, 'tree', time, time FROM stored.shares WHERE path = '/'
    UNION ALL SELECT block, cluster, source, 'host', time, time FROM stored.host_facts
    UNION ALL SELECT block, cluster, source, 'host', time, time FROM stored.host_loads
    UNION ALL SELECT block, cluster, source, 'host', time, time FROM stored.advance_reservations
)
GROUP BY ALL
