-- When each host serves each queue: by the configuration, or else by the queue's runs, which is `estimated`.
WITH stated AS (
    FROM derived.host_facts WHERE fact = 'cores' AND queue IS NOT NULL
), listed AS (
    -- The first and the last listing of all hosts that tells their queues.
    SELECT cluster, min(l.time) AS first, max(l.time) AS last FROM derived.listings l
    SEMI JOIN (SELECT cluster, unnest([time, last_stated]) AS time FROM stated) USING (cluster, time) GROUP BY ALL
), configured AS (
    SELECT cluster, queue, host, time, if(time > first, time, since) AS start,
        least(until, if(last_stated < last, next, NULL)) AS "end"
    FROM stated s LEFT JOIN listed USING (cluster)
    ASOF LEFT JOIN (SELECT cluster AS own, time AS next FROM derived.listings) ON own = s.cluster AND next > last_stated
    WHERE value > 0
), used AS (
    SELECT cluster, queue, host, min(first) AS first, max(last) AS last
    FROM derived.queue_use ANTI JOIN configured USING (cluster, queue, host) GROUP BY ALL
)
SELECT cluster, queue, host, start, "end", false AS estimated FROM configured
UNION ALL
SELECT cluster, queue, host, if(u.first <= early, 0, u.first),
    CASE WHEN u.last < least(known, h.last) - 30 * 86400 THEN u.last WHEN known IS NULL THEN forever() ELSE greatest(known, u.last) END,
    true
FROM used u LEFT JOIN derived.horizons h USING (cluster)
LEFT JOIN (SELECT cluster, queue, min(time) AS known FROM configured GROUP BY ALL) USING (cluster, queue)
