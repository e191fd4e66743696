-- Each host's stated size over time, from 0 to forever, and within that, when it serves: from `serves_from` to `serves_until`.
-- `first` and `last` are the times of its first and last evidence.
WITH evidence AS (
    SELECT cluster, host, min(first) AS first, max(last) AS last
    FROM (
        SELECT cluster, host, first, last FROM derived.service
        UNION ALL SELECT cluster, host, min(time), max(last_seen) FROM derived.host_facts GROUP BY ALL
        -- A host that was last reported down is still part of the cluster.
        UNION ALL SELECT cluster, host, start, "end" FROM derived.host_states WHERE state <> 'up'
        UNION ALL
        SELECT cluster, host, first, last FROM derived.named_hosts JOIN derived.host_names USING (cluster, name)
        WHERE kind <> 'other'
        UNION ALL
        SELECT e.cluster, e.host, a.time, b.time
        FROM (SELECT cluster, host, min(first) AS first, max(last) AS last FROM derived.booked_objects GROUP BY ALL) e
        JOIN derived.cycles a ON a.cluster = e.cluster AND a.cycle = e.first
        JOIN derived.cycles b ON b.cluster = e.cluster AND b.cycle = e.last
        UNION ALL SELECT cluster, host, NULL, NULL FROM derived.stated_capacity
    )
    -- A trace that names no hosts can still state the size of the whole machine.
    WHERE host <> '(unplaced)' OR cluster IN (SELECT cluster FROM derived.host_facts WHERE host = '(unplaced)')
    GROUP BY ALL
), sizes AS (
    FROM derived.host_facts WHERE fact <> 'state'
), stretches AS (
    SELECT *, lead(start, 1, forever()) OVER (PARTITION BY cluster, host ORDER BY start) AS "end"
    FROM (
        SELECT cluster, host, 0 AS start FROM evidence
        UNION SELECT cluster, host, since FROM sizes
        UNION SELECT cluster, host, unnest([coalesce(since, 0), coalesce(until, 0)]) FROM derived.stated_capacity
    )
), reported AS (
    SELECT s.cluster, s.host, s.start,
        -- Queues overlap, so their slots do not add up.
        coalesce(
            max(value) FILTER (fact = 'cores' AND queue IS NULL), max(value) FILTER (fact IN ('cores', 'processors'))
        ) AS cores,
        max(value) FILTER (fact = 'gpus') AS gpus,
        min(value) FILTER (fact = 'memory' AND queue IS NULL) AS allocatable_memory,
        max(value) FILTER (fact = 'installed_memory') AS installed_memory
    FROM stretches s JOIN sizes f ON f.cluster = s.cluster AND f.host = s.host AND within(s.start, f.since, f.until)
    GROUP BY ALL
), stated AS (
    SELECT s.cluster, s.host, s.start,
        arg_max(COLUMNS('^(cores|gpus|memory_bytes)$'), position), min(since) AS since, max(until) AS until
    FROM stretches s JOIN derived.stated_capacity c
        ON c.cluster = s.cluster AND c.host = s.host AND within(s.start, coalesce(since, 0), coalesce(until, forever()))
    GROUP BY s.cluster, s.host, s.start
)
SELECT s.*, e.first, e.last,
    coalesce(t.cores, r.cores)::INTEGER AS cores,
    coalesce(t.gpus, r.gpus)::INTEGER AS gpus,
    coalesce(t.memory_bytes, r.allocatable_memory, r.installed_memory)::BIGINT AS memory_bytes,
    CASE WHEN t.cores IS NOT NULL THEN 'settings' WHEN r.cores IS NOT NULL THEN 'scheduler' END AS origin,
    -- Dates in the settings decide. Without them a host serves from its first evidence to its last, and one that
    -- only the settings know, throughout.
    CASE WHEN t.host IS NULL AND any_stated.host IS NOT NULL THEN forever()
        ELSE greatest(s.start, coalesce(t.since, e.first, if(t.host IS NULL, forever(), 0))) END AS serves_from,
    least(s."end", coalesce(t.until, if(t.since IS NULL, e.last, NULL), forever())) AS serves_until,
    t.host IS NULL AND any_stated.host IS NOT NULL AS out_of_service
FROM stretches s
JOIN evidence e USING (cluster, host)
LEFT JOIN reported r USING (cluster, host, start)
LEFT JOIN stated t USING (cluster, host, start)
LEFT JOIN (SELECT DISTINCT cluster, host FROM derived.stated_capacity) any_stated USING (cluster, host)
