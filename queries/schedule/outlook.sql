-- The future of each `available` host from $moment on, in three kinds of rows: the cores that `plan` leaves `free` in each
-- step of time, each `job` reservation, and the `unused` cores of each advance reservation in each step.
WITH inside AS (
    SELECT DISTINCT cluster, job_id, coalesce(task_id, '1') AS task, reservation_id FROM derived.runs($moment, $moment)
    WHERE reservation_id IS NOT NULL AND started <= $moment AND until >= $moment
), alone AS (
    SELECT DISTINCT cluster, job_id, host FROM derived.claims JOIN chosen USING (cluster)
    WHERE cycle BETWEEN first AND last AND (exclusive OR reserved = whole_host())
), jobs AS (
    -- A job that is past its end still runs, and is given another minute.
    SELECT p.cluster, p.host, p.job_id, coalesce(task_id, '1') AS task, state = 'RESERVING' AS reserving,
        a.host IS NOT NULL AS exclusive, if(exclusive AND reserving, whole_host(), cores) AS cores,
        start AS planned_start, if(reserving, greatest(start, $moment), $moment) AS lo,
        CASE WHEN "end" IS NULL THEN forever() WHEN "end" <= $moment AND NOT reserving THEN $moment + 60 ELSE "end" END AS hi,
        i.reservation_id
    FROM plan p LEFT JOIN inside i ON i.cluster = p.cluster AND i.job_id = p.job_id AND i.task = coalesce(p.task_id, '1')
    LEFT JOIN alone a ON a.cluster = p.cluster AND a.job_id = p.job_id AND a.host = p.host
    WHERE start IS NOT NULL AND p.cores IS NOT NULL
), windows AS (
    SELECT cluster, host, reservation_id, start, "end", greatest(start, $moment) AS lo, coalesce("end", forever()) AS hi,
        sum(cores) AS cores
    FROM advance WHERE coalesce("end", forever()) > $moment GROUP BY ALL
), steps AS (
    SELECT cluster, host, lo, lead(lo, 1, forever()) OVER (PARTITION BY cluster, host ORDER BY lo) AS hi
    FROM (
        SELECT cluster, host, $moment AS lo FROM available
        UNION SELECT cluster, host, unnest([lo, hi]) FROM jobs
        UNION SELECT cluster, host, unnest([lo, hi]) FROM windows
    ) SEMI JOIN available USING (cluster, host)
    WHERE lo >= $moment AND lo < forever()
), occupied AS (
    SELECT s.cluster, s.host, s.lo, j.reservation_id, sum(j.cores) AS cores, bool_or(exclusive) AS exclusive
    FROM steps s JOIN jobs j USING (cluster, host) WHERE within(s.lo, j.lo, j.hi) GROUP BY ALL
), unused AS (
    SELECT s.cluster, s.host, s.lo, w.reservation_id, w.start, w."end", greatest(w.cores - coalesce(o.cores, 0), 0) AS cores
    FROM steps s JOIN windows w USING (cluster, host)
    LEFT JOIN occupied o ON o.cluster = s.cluster AND o.host = s.host AND o.lo = s.lo AND o.reservation_id = w.reservation_id
    WHERE within(s.lo, w.lo, w.hi)
), free AS (
    SELECT cluster, host, lo, hi, greatest(a.cores - coalesce(o.cores, 0), 0)::BIGINT AS unoccupied,
        if(exclusive, 0, greatest(unoccupied - coalesce(u.cores, 0), 0))::INTEGER AS cores
    FROM steps JOIN available a USING (cluster, host)
    LEFT JOIN (SELECT cluster, host, lo, sum(cores) AS cores, bool_or(exclusive) AS exclusive FROM occupied GROUP BY ALL) o
        USING (cluster, host, lo)
    LEFT JOIN (SELECT cluster, host, lo, sum(cores) AS cores FROM unused GROUP BY ALL) u USING (cluster, host, lo)
)
SELECT 'free' AS kind, * FROM free
UNION ALL BY NAME SELECT 'job' AS kind, cluster, host, lo, job_id, task, planned_start AS start, cores FROM jobs WHERE reserving
UNION ALL BY NAME SELECT 'unused' AS kind, * REPLACE (cores::BIGINT AS cores) FROM unused
