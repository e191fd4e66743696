WITH planned AS (
    -- With max_reservation 0 a busy cluster logs only empty plans, which then say nothing.
    FROM chosen SEMI JOIN (FROM derived.plan_spans WHERE plans > 0) USING (cluster)
), use AS (
    SELECT cluster, host, sum(busy) AS busy, sum(reserved) AS reserved, sum(memory) AS memory, sum(set_aside) AS set_aside,
        bool_or(exclusive) AS exclusive, sum(gpus) AS gpus
    FROM (
        SELECT cluster, host, cores AS busy FROM plan WHERE state <> 'RESERVING'
        UNION ALL BY NAME
        SELECT cluster, host, reserved, memory, exclusive
        FROM derived.claims JOIN chosen USING (cluster) WHERE cycle BETWEEN first AND last
        UNION ALL BY NAME
        SELECT cluster, host, cores AS set_aside
        FROM derived.advance_reservations WHERE within($at, start, least("end", released, forever()))
        UNION ALL BY NAME
        SELECT cluster, host, -cores * share AS set_aside
        FROM derived.placements($at, $at)
        WHERE reservation_id IS NOT NULL AND within($at, started, until + (outcome IS NULL)::INTEGER)
        UNION ALL BY NAME
        SELECT cluster, host, gpus * share AS gpus FROM derived.placements($planned, $at + 300) r JOIN chosen USING (cluster)
        WHERE gpus > 0 AND until + (outcome IS NULL)::INTEGER > time AND EXISTS (
            FROM plan p WHERE p.cluster = r.cluster AND p.job_id = r.job_id AND p.state <> 'RESERVING'
                AND coalesce(p.task_id, '1') = coalesce(r.task_id, '1')
        )
    )
    GROUP BY ALL
), state AS (
    -- A listing dated after the last event tells the present, and any moment from that event on of which nothing else does.
    FROM derived.host_states JOIN derived.spans USING (cluster) WHERE start <= $at OR $at >= last
    UNION ALL BY NAME FROM derived.host_states ANTI JOIN derived.spans USING (cluster)
), reported AS (
    -- What the host itself last said. A listing dated after the last event still tells the latest.
    SELECT cluster, short AS host,
        arg_max_null(text, time) FILTER (l.name = 'status') AS status,
        arg_max_null(text, time) FILTER (l.name = 'properties') AS properties,
        arg_max_null(text, time) FILTER (l.name = 'note') AS note,
        arg_max_null(value, (time, value)) FILTER (l.name = 'load_avg') AS load,
        arg_max(value, time) FILTER (l.name = 'stranded' AND time >= $planned - 120) AS stranded
    FROM stored.host_loads l
    JOIN (SELECT cluster, name AS host, host AS short FROM derived.host_names) n USING (cluster, host)
    LEFT JOIN derived.spans USING (cluster)
    WHERE l.name IN ('status', 'properties', 'note', 'load_avg', 'stranded') AND (time <= $at OR coalesce($at >= last, true))
    GROUP BY cluster, short
), offered AS (
    -- The free slots of a host's open queues, where a listing has told the size and state of each.
    SELECT cluster, host, sum(if(state = 'up', greatest(slots - coalesce(used, 0), 0), 0)) AS slots
    FROM (
        SELECT cluster, host, queue, max(value) FILTER (fact = 'cores') AS slots, max(text) FILTER (fact = 'state') AS state
        FROM derived.host_facts WHERE queue IS NOT NULL AND within($at, since, until) GROUP BY ALL
    ) q FULL JOIN (
        SELECT cluster, host, queue, sum(cores) AS used FROM plan WHERE state <> 'RESERVING' GROUP BY ALL
    ) USING (cluster, host, queue)
    GROUP BY cluster, host HAVING bool_and(q.slots IS NOT NULL AND state IS NOT NULL)
), known AS (
    SELECT c.cluster, c.host, c.cores, c.gpus, c.memory_bytes, c.origin,
        coalesce(s.state, 'unknown') AS state, s.start AS since,
        if(s.state <> 'up', c.cores, coalesce(c.offline, 0)) AS offline_cores,
        if(p.cluster IS NULL, NULL, coalesce(u.busy, 0)) AS busy,
        greatest(c.cores - coalesce(u.busy, 0), 0) AS free,
        coalesce(u.reserved, 0) + greatest(u.set_aside, 0) AS claimed,
        CASE WHEN u.exclusive OR u.memory >= c.memory_bytes THEN c.cores WHEN free > o.slots THEN free - o.slots
            ELSE coalesce(r.stranded, if(c.memory_bytes IS NULL, NULL, 0))
        END AS blocked,
        if(p.cluster IS NULL OR c.gpus IS NULL, NULL, round(coalesce(u.gpus, 0))::INTEGER) AS busy_gpus,
        nullif(g.gpu_type, '') AS gpu_type, status, properties, note, load
    FROM derived.capacity c
    LEFT JOIN (
        FROM state
        QUALIFY row_number() OVER (PARTITION BY cluster, host ORDER BY if($present, -start, 0), start > $at, abs(start - $at)) = 1
    ) s USING (cluster, host)
    LEFT JOIN use u USING (cluster, host)
    LEFT JOIN reported r USING (cluster, host)
    LEFT JOIN offered o USING (cluster, host)
    LEFT JOIN derived.gpu_hosts g USING (cluster, host)
    LEFT JOIN planned p USING (cluster)
    WHERE within($at, c.start, c."end") AND NOT c.out_of_service AND coalesce(c.cluster = $cluster, true)
)
SELECT cluster, host, cores, gpus, memory_bytes, state, since, origin, busy::DOUBLE AS busy,
    if(state = 'unknown', NULL, down_cores(free, coalesce(offline_cores, 0)))::DOUBLE AS down,
    if(known.busy IS NULL, NULL, held_cores(free, offline_cores, claimed))::DOUBLE AS held,
    if(known.busy IS NULL OR blocked IS NULL, NULL, stranded_cores(free, offline_cores, claimed, blocked))::DOUBLE AS stranded,
    status, properties, note, load, gpu_type, busy_gpus, blocked
FROM known
