-- Each host's `places` among the `pools` for a time, within [$lo, $hi) and the data. Most hosts are in the same pools as
-- many others, and as one `class` their runs are added up only once. `@QUEUE` stands for the unknown rest of a parallel run.
WITH members AS (
    SELECT place, m.cluster, host, greatest(start, first, $lo) AS start, least("end", last, $hi) AS "end"
    FROM derived.pool_hosts m JOIN pools p
        ON p.cluster = m.cluster AND p.queue IS NOT DISTINCT FROM m.queue AND p.gpu_type IS NOT DISTINCT FROM m.gpu_type
    UNION ALL
    SELECT place, cluster, '@' || queue, greatest(first, $lo), least(last, $hi) FROM pools WHERE gpu_type IS NULL
), periods AS (
    SELECT c.cluster, c.host, since, min(m."end") AS till, list(place ORDER BY place) AS places
    FROM (SELECT DISTINCT cluster, host, unnest([start, "end"]) AS since FROM members) c
    JOIN members m ON m.cluster = c.cluster AND m.host = c.host AND within(since, start, "end") GROUP BY ALL
)
SELECT * REPLACE (least(till, lead(since) OVER (PARTITION BY cluster, host ORDER BY since)) AS till),
    dense_rank() OVER (ORDER BY places) AS class
FROM periods
