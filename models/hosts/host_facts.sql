-- Each fact about a host or its queues, from `since` until `until`, with host groups spelled out.
WITH RECURSIVE listed AS (
    SELECT DISTINCT cluster, name, member FROM stored.host_groups QUALIFY time = max(time) OVER (PARTITION BY cluster, name)
), members AS (
    FROM listed
    UNION
    SELECT m.cluster, m.name, l.member FROM members m JOIN listed l ON l.cluster = m.cluster AND l.name = m.member
), stated AS (
    SELECT f.cluster, n.host, f.queue, f.fact, if(f.fact = 'memory', f.text, NULL) AS resource, f.time,
        arg_max_null(f.value, (coalesce(f.rank, 0), f.value)) AS value,
        -- Within one second, the later line is the later state.
        arg_max_null(f.text, (coalesce(f.rank, 0), f.line, f.text)) AS text
    FROM stored.host_facts f
    LEFT JOIN members m ON m.cluster = f.cluster AND m.name = f.host
    JOIN derived.host_names n ON n.cluster = f.cluster AND n.name = coalesce(m.member, f.host)
    GROUP BY f.cluster, n.host, f.queue, f.fact, if(f.fact = 'memory', f.text, NULL), f.time
    -- A queue's override for a host does nothing unless the queue is on that host, as far as its hosts are known.
    QUALIFY f.fact <> 'cores' OR min(coalesce(f.rank, 0)) <= 0
        OR min(min(coalesce(f.rank, 0))) OVER (PARTITION BY f.cluster, f.queue, f.fact, f.time) > 0
), changes AS (
    SELECT *, max(time) OVER (PARTITION BY cluster, host) AS last_seen,
        max(time) OVER (PARTITION BY cluster, host, queue, fact) AS last_stated
    FROM stated
    WINDOW series AS (PARTITION BY cluster, host, queue, fact, resource ORDER BY time)
    QUALIFY row_number() OVER series = 1 OR value IS DISTINCT FROM lag(value) OVER series
        OR (fact IN ('state', 'gpu_type') AND text IS DISTINCT FROM lag(text) OVER series)
)
SELECT *,
    -- The earliest known size also holds before it was seen. A state does not.
    if(fact NOT IN ('state', 'offline') AND row_number() OVER series = 1, 0, time) AS since,
    lead(time, 1, forever()) OVER series AS until
FROM changes
WINDOW series AS (PARTITION BY cluster, host, queue, fact, resource ORDER BY time)
