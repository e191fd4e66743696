-- A host's state over time, where it is known. A host is up while any of its queues is.
WITH states AS (
    FROM derived.host_facts WHERE fact = 'state'
), judged AS (
    SELECT m.cluster, m.host, m.since AS start, CASE
        -- One listing can be all that speaks of the host itself, so a queue that comes up later ends its outage.
        WHEN max(s.since) FILTER (s.queue IS NULL AND s.text <> 'up') >= coalesce(max(s.since) FILTER (s.text = 'up'), 0)
            THEN max(s.text) FILTER (s.queue IS NULL)
        ELSE coalesce(max(s.text) FILTER (s.queue IS NOT NULL), 'up')  -- in order: disabled, down, up
    END AS state
    FROM (SELECT DISTINCT cluster, host, since FROM states) m
    JOIN states s ON s.cluster = m.cluster AND s.host = m.host AND within(m.since, s.since, s.until)
    GROUP BY m.cluster, m.host, m.since
), changes AS (
    FROM judged QUALIFY state IS DISTINCT FROM lag(state) OVER (PARTITION BY cluster, host ORDER BY start)
)
SELECT *, lead(start, 1, forever()) OVER (PARTITION BY cluster, host ORDER BY start) AS "end" FROM changes
