-- Each host's stated size over time, from 0 to forever. While it serves, `serves_from` and `serves_until` repeat its
-- `start` and `end`. `first` is the time of its first evidence.
WITH evidence AS (
    SELECT cluster, host, min(first) AS first, max(last) AS last, bool_or(is_out) AS is_out
    FROM (
        SELECT cluster, host, first, last FROM derived.queue_use
        UNION ALL BY NAME SELECT cluster, host, min(time) AS first, max(last_seen) AS last FROM derived.host_facts GROUP BY ALL
        UNION ALL BY NAME SELECT cluster, host, true AS is_out FROM derived.host_states WHERE state <> 'up' AND "end" = forever()
        UNION ALL BY NAME
        SELECT cluster, host, first, last FROM derived.named_hosts JOIN derived.host_names USING (cluster, name)
        WHERE kind <> 'other'
        UNION ALL BY NAME
        SELECT e.cluster, e.host, a.time AS first, b.time AS last
        FROM (SELECT cluster, host, min(first) AS first, max(last) AS last FROM derived.booked_objects GROUP BY ALL) e
        JOIN derived.cycles a ON a.cluster = e.cluster AND a.cycle = e.first
        JOIN derived.cycles b ON b.cluster = e.cluster AND b.cycle = e.last
        UNION ALL BY NAME SELECT cluster, host FROM derived.stated_capacity
    )
    -- A trace that names no hosts can still state the size of the whole machine.
    WHERE host <> '(unplaced)' OR cluster IN (SELECT cluster FROM derived.host_facts WHERE host = '(unplaced)')
    GROUP BY ALL
), away AS (
    -- A host that came after the first listing of all hosts is as old as its first evidence. A listing that was taken
    -- after the last event still tells which hosts there are now.
    SELECT cluster, host, 0 AS start, least(e.first, h.last) AS "end"
    FROM evidence e JOIN derived.horizons h USING (cluster) WHERE e.first > least(early, listed)
    UNION ALL
    SELECT cluster, host, start, "end" FROM derived.absences WHERE "end" < forever()
    UNION ALL
    -- It leaves at the first such listing after its last evidence. One that was last reported down waits for that.
    SELECT e.cluster, host, if(e.last >= late OR is_out, l.time, e.last) AS start, forever()
    FROM (SELECT *, coalesce(last, forever()) AS seen FROM evidence) e JOIN derived.horizons USING (cluster)
    ASOF LEFT JOIN derived.listings l ON l.cluster = e.cluster AND l.time > e.seen
    WHERE e.last IS NOT NULL AND start IS NOT NULL
), sizes AS (
    FROM derived.host_facts WHERE fact <> 'state'
), stretches AS (
    SELECT *, lead(start, 1, forever()) OVER (PARTITION BY cluster, host ORDER BY start) AS "end"
    FROM (
        SELECT cluster, host, 0 AS start FROM evidence
        UNION SELECT cluster, host, since FROM sizes
        UNION SELECT cluster, host, unnest([coalesce(since, 0), coalesce(until, 0)]) FROM derived.stated_capacity
        UNION SELECT cluster, host, unnest([start, "end"]) FROM away
    )
    WHERE start < forever()
), reported AS (
    SELECT s.cluster, s.host, s.start,
        -- Queues overlap, so their slots do not add up.
        coalesce(
            max(value) FILTER (fact = 'cores' AND queue IS NULL), max(value) FILTER (fact IN ('cores', 'processors'))
        ) AS cores,
        max(value) FILTER (fact = 'gpus') AS gpus, max(value) FILTER (fact = 'offline') AS offline,
        min(value) FILTER (fact = 'memory' AND queue IS NULL) AS allocatable_memory,
        max(value) FILTER (fact = 'installed_memory') AS installed_memory
    FROM stretches s JOIN sizes f ON f.cluster = s.cluster AND f.host = s.host AND within(s.start, f.since, f.until)
    GROUP BY ALL
), absent AS (
    SELECT s.cluster, s.host, s.start, min(a.start) AS since
    FROM stretches s JOIN away a ON a.cluster = s.cluster AND a.host = s.host AND within(s.start, a.start, a."end") GROUP BY ALL
), stated AS (
    SELECT s.cluster, s.host, s.start,
        arg_max(COLUMNS('^(cores|gpus|memory_bytes)$'), position), min(since) AS since, max(until) AS until
    FROM stretches s JOIN derived.stated_capacity c
        ON c.cluster = s.cluster AND c.host = s.host AND within(s.start, coalesce(since, 0), coalesce(until, forever()))
    GROUP BY s.cluster, s.host, s.start
)
SELECT s.*, e.first, r.offline::INTEGER AS offline,
    coalesce(t.cores, r.cores)::INTEGER AS cores,
    coalesce(t.gpus, r.gpus)::INTEGER AS gpus,
    coalesce(t.memory_bytes, r.allocatable_memory, r.installed_memory)::BIGINT AS memory_bytes,
    CASE WHEN t.cores IS NOT NULL THEN 'settings' WHEN r.cores IS NOT NULL THEN 'scheduler' END AS origin,
    -- Dates in the settings decide.
    (t.host IS NULL AND any_stated.host IS NOT NULL)
        OR (t.since IS NULL AND a.since IS NOT NULL AND (t.until IS NULL OR a.since = 0)) AS out_of_service,
    if(out_of_service, forever(), s.start) AS serves_from, s."end" AS serves_until
FROM stretches s
JOIN evidence e USING (cluster, host)
LEFT JOIN reported r USING (cluster, host, start)
LEFT JOIN stated t USING (cluster, host, start)
LEFT JOIN absent a USING (cluster, host, start)
LEFT JOIN (SELECT DISTINCT cluster, host FROM derived.stated_capacity) any_stated USING (cluster, host)
