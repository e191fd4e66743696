-- A meter counts all that its host uses, so at each moment the runs on the host divide that by their cores. In whole
-- numbers, so that a run's part is the same whichever period is asked for.
WITH placed AS MATERIALIZED (
    SELECT hash(cluster, host) AS place, run, started, until, share, energy_joules IS NOT NULL AS metered,
        greatest(round(cores * share * 1000), 1)::BIGINT AS weight
    FROM derived.named_placements($lo, $hi) WHERE until > started AND host <> '(unplaced)'
), changes AS (
    SELECT place, time, sum(change) AS change
    FROM (SELECT place, unnest([started, until]) AS time, unnest([weight, -weight]) AS change FROM placed) GROUP BY ALL
), steps AS (
    SELECT place, time, sum(change) OVER along - change AS busy, time - lag(time) OVER along AS seconds
    FROM changes WINDOW along AS (PARTITION BY place ORDER BY time ROWS UNBOUNDED PRECEDING)
), marks AS MATERIALIZED (
    -- The seconds that a weight of 1 has had to itself so far, times 10^18.
    SELECT place, time, sum(if(busy > 0, seconds::HUGEINT * 1000000000000000000 // busy, 0))
        OVER (PARTITION BY place ORDER BY time ROWS UNBOUNDED PRECEDING) AS mark
    FROM steps
)
SELECT run, sum(round(1e9 * share * (1 - weight * (b.mark - a.mark) / 1e18 / (until - started)))::BIGINT) / 1e9 AS not_own
FROM (FROM placed WHERE metered) p
JOIN marks a ON a.place = p.place AND a.time = started
JOIN marks b ON b.place = p.place AND b.time = until
GROUP BY run HAVING not_own > 0
