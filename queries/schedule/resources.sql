-- What jobs can be allocated besides cores: one row per resource and place, with its capacity where that is known.
WITH booked AS (
    SELECT DISTINCT cluster, if(level = 'P', 'pe', coalesce(kind, resource)) AS resource, level, pe
    FROM derived.booked_objects WHERE level = 'P' OR (level IN ('G', 'H', 'Q') AND kind IS DISTINCT FROM 'cores')
), recorded AS (
    SELECT cluster, pe, bool_or(gpus) AS gpus, bool_or(memory) AS memory FROM derived.record_names GROUP BY ALL
), used AS (
    SELECT cluster, resource, if(bool_and(level = 'G'), 'cluster', 'host') AS level
    FROM (
        SELECT cluster, resource, level FROM booked WHERE level <> 'P'
        UNION ALL SELECT cluster, 'gpus', 'H' FROM recorded WHERE gpus
        UNION ALL SELECT cluster, 'memory', 'H' FROM recorded WHERE memory
    )
    GROUP BY cluster, resource
), sizes AS (
    SELECT cluster, host, cores, gpus, memory_bytes FROM derived.capacity WHERE within($at, start, "end") AND NOT out_of_service
), reported AS (
    SELECT l.cluster, l.name AS resource, n.host, queue, arg_min(capacity, (time > $at, abs(time - $at))) AS capacity
    FROM stored.host_loads l LEFT JOIN derived.host_names n ON n.cluster = l.cluster AND n.name = l.host
    WHERE capacity IS NOT NULL AND l.name IN (SELECT resource FROM used) AND l.name NOT IN ('gpus', 'memory')
    GROUP BY ALL
), limits AS (
    SELECT cluster, object AS place, try_cast(arg_max(value, time) AS DOUBLE) AS slots
    FROM stored.configuration WHERE kind = 'pe' AND name = 'slots' GROUP BY ALL
), places AS (
    SELECT cluster, 'gpus' AS resource, host AS place, gpus::DOUBLE AS capacity FROM sizes WHERE gpus > 0
    UNION ALL SELECT cluster, 'memory', host, memory_bytes FROM sizes
    UNION ALL
    SELECT cluster, resource, coalesce(host, '(cluster)'), coalesce(min(capacity) FILTER (queue IS NULL), sum(capacity))
    FROM reported GROUP BY cluster, resource, host
)
SELECT u.cluster, u.resource, level, if(level = 'cluster', '(cluster)', place) AS place, capacity
FROM used u LEFT JOIN places p
    ON p.cluster = u.cluster AND p.resource = u.resource AND (place = '(cluster)') = (level = 'cluster')
UNION ALL
-- A limit beyond the cluster's size is the customary way to set none.
SELECT cluster, 'pe', 'pe', place, if(slots <= cores, slots, NULL)
FROM (SELECT cluster, pe AS place FROM booked WHERE level = 'P' UNION SELECT cluster, pe FROM recorded WHERE pe IS NOT NULL)
LEFT JOIN limits USING (cluster, place)
LEFT JOIN (SELECT cluster, sum(cores) AS cores FROM sizes GROUP BY ALL) USING (cluster)
