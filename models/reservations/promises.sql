-- Each first promise (`move` 0) and each change. Small steps in one direction in neighboring cycles are a creep, and
-- share their `move`. `compared` tells whether the plan before also held a promise, so that a cause can be sought.
WITH changes AS (
    SELECT cluster, reservation, job_id, task, first AS cycle, time, start, position, cores, queue,
        lag(start) OVER wait AS old_start, start - old_start AS moved, lag(last) OVER wait = first - 1 AS compared
    FROM derived.promised_starts WHERE start IS NOT NULL
    WINDOW wait AS (PARTITION BY reservation ORDER BY first, start)
    QUALIFY moved IS DISTINCT FROM 0
), sized AS (
    -- Behind a job that overruns, a promise moves by the time from one cycle to the next.
    SELECT p.*, c.time AS time_before, abs(moved) <= least(greatest(2 * (p.time - c.time), 120), 900) AS small
    FROM changes p LEFT JOIN derived.cycles c ON c.cluster = p.cluster AND c.cycle = p.cycle - 1
), joined AS (
    SELECT *, moved IS NOT NULL AND (
            small AND lag(small) OVER wait AND sign(moved) = sign(lag(moved) OVER wait) AND cycle - lag(cycle) OVER wait <= 3
        ) IS NOT true AS begins
    FROM sized WINDOW wait AS (PARTITION BY reservation ORDER BY cycle, start)
)
SELECT * EXCLUDE (small), sum(begins::INTEGER) OVER (PARTITION BY reservation ORDER BY cycle, start)::INTEGER AS move,
    (hash(reservation, cycle, start) >> 1)::BIGINT AS change
FROM joined
