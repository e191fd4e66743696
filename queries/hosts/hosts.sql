WITH planned AS (
    -- With max_reservation 0 a busy cluster logs only empty plans, which then say nothing.
    FROM chosen SEMI JOIN (FROM derived.plan_spans WHERE plans > 0) USING (cluster)
), use AS (
    SELECT cluster, host, sum(busy) AS busy, sum(reserved) AS reserved, sum(memory) AS memory, sum(set_aside) AS set_aside
    FROM (
        SELECT cluster, host, cores AS busy FROM plan WHERE state <> 'RESERVING'
        UNION ALL BY NAME
        SELECT cluster, host, reserved, memory
        FROM derived.claims JOIN chosen USING (cluster) WHERE cycle BETWEEN first AND last
        UNION ALL BY NAME
        SELECT cluster, host, cores AS set_aside
        FROM derived.advance_reservations WHERE within($at, start, least("end", released, forever()))
        UNION ALL BY NAME
        SELECT cluster, host, -cores * share AS set_aside
        FROM derived.placements($at, $at) WHERE reservation_id IS NOT NULL AND within($at, started, until)
    )
    GROUP BY ALL
), state AS (
    -- A listing dated after the last event still tells the latest state, where nothing else does.
    FROM derived.host_states JOIN derived.spans USING (cluster) WHERE start <= $at OR $at >= last
    UNION ALL BY NAME FROM derived.host_states ANTI JOIN derived.spans USING (cluster)
), reported AS (
    -- What the host itself last said. A listing dated after the last event still tells the latest.
    SELECT cluster, short AS host,
        arg_max_null(text, time) FILTER (l.name = 'status') AS status,
        arg_max_null(text, time) FILTER (l.name = 'properties') AS properties,
        arg_max_null(text, time) FILTER (l.name = 'note') AS note,
        arg_max_null(value, (time, value)) FILTER (l.name = 'load_avg') AS load
    FROM stored.host_loads l
    JOIN (SELECT cluster, name AS host, host AS short FROM derived.host_names) n USING (cluster, host)
    LEFT JOIN derived.spans USING (cluster)
    WHERE l.name IN ('status', 'properties', 'note', 'load_avg') AND (time <= $at OR coalesce($at >= last, true))
    GROUP BY cluster, short
), known AS (
    SELECT c.cluster, c.host, c.cores, c.gpus, c.memory_bytes, c.origin,
        coalesce(s.state, 'unknown') AS state, s.start AS since, s.state <> 'up' AS unavailable,
        if(p.cluster IS NULL, NULL, coalesce(u.busy, 0)) AS busy,
        greatest(c.cores - coalesce(u.busy, 0), 0) AS free,
        coalesce(u.reserved, 0) + greatest(u.set_aside, 0) AS claimed,
        coalesce(u.memory, 0) >= c.memory_bytes AS no_memory
    FROM derived.capacity c
    LEFT JOIN (
        FROM state QUALIFY row_number() OVER (PARTITION BY cluster, host ORDER BY start > $at, abs(start - $at)) = 1
    ) s USING (cluster, host)
    LEFT JOIN use u USING (cluster, host)
    LEFT JOIN planned p USING (cluster)
    WHERE within($at, c.start, c."end") AND NOT c.out_of_service AND coalesce(c.cluster = $cluster, true)
)
SELECT cluster, host, cores, gpus, memory_bytes, state, since, origin, busy::DOUBLE AS busy,
    if(unavailable IS NULL, NULL, down_cores(free, unavailable))::DOUBLE AS down,
    if(known.busy IS NULL, NULL, held_cores(free, unavailable, claimed))::DOUBLE AS held,
    if(known.busy IS NULL OR no_memory IS NULL, NULL, stranded_cores(free, unavailable IS true, claimed, no_memory))::DOUBLE
        AS stranded,
    status, properties, note, load
FROM known LEFT JOIN reported USING (cluster, host)
