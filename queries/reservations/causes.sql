-- Why each of the `wanted` changes happened, as far as two neighboring plans show it. A promise moves later because
-- something now stands in its old place, and earlier because something has gone from its new place.
-- The changes lie in cycles $low to $high.
WITH moved AS (
    SELECT p.*, moved > 0 AS later, c.is_pass AS in_order,
        -- The plan that had no room for the job in that place.
        if(later, p.cycle, p.cycle - 1) AS crowded
    FROM derived.promises p SEMI JOIN wanted USING (change) JOIN derived.cycles c USING (cluster, cycle)
    WHERE compared AND cycle BETWEEN $low AND $high
), about AS MATERIALIZED (
    FROM derived.bookings WHERE start IS NOT NULL AND first <= $high AND last >= $low - 1
), sides AS (
    SELECT b.*, true AS arrives, first AS cycle FROM about b SEMI JOIN moved m ON m.cluster = b.cluster AND m.cycle = first
    UNION ALL
    SELECT b.*, false, last + 1 FROM about b SEMI JOIN moved m ON m.cluster = b.cluster AND m.cycle = last + 1
), edges AS (
    -- Each booking in the cycle that makes it, and in the first that lacks it. One that leaves and arrives goes on.
    FROM sides s ANTI JOIN sides o ON o.cluster = s.cluster AND o.cycle = s.cycle AND o.job_id = s.job_id AND o.task = s.task
        AND o.reserving = s.reserving AND o.start = s.start AND o."end" = s."end" AND o.place = s.place
        AND o.queue IS NOT DISTINCT FROM s.queue AND o.cores = s.cores AND o.arrives = (NOT s.arrives)
), places AS (
    SELECT m.change, m.cluster, m.job_id, m.task, m.cycle, m.crowded, m.later, m.in_order, m.position, m.time,
        m.time_before, m.old_start, greatest(m.start, m.old_start) AS far_start, e.place, e.host, sum(e.cores) AS cores,
        -- A promise that fell between two cycles could be kept no sooner than in the second.
        if(m.later, least(greatest(m.old_start, m.time), m.start - 1), m.start) AS lo, lo + max(e."end" - e.start) AS hi
    FROM moved m JOIN edges e USING (cluster, job_id, task, cycle)
    WHERE e.reserving AND e.arrives <> m.later
    GROUP BY m.change, m.cluster, m.job_id, m.task, m.cycle, m.crowded, m.later, m.in_order, m.position, m.time,
        m.time_before, m.old_start, m.start, e.place, e.host
), suspects AS (
    SELECT p.*, e.job_id AS other, e.task AS other_task, e."end" AS other_end, greatest(p.lo, e.start) AS clash, CASE
            WHEN p.later AND NOT e.reserving AND d.first < p.cycle THEN 'overrun'
            -- A job of lower priority that fills the vacated place is a consequence, not a cause.
            WHEN p.later AND if(p.in_order, e.position < p.position, e.start < p.far_start) THEN 'displaced'
            WHEN NOT p.later AND e.reserving THEN 'made_room'
            WHEN NOT p.later AND d.last < p.cycle THEN 'ended_early'
        END AS cause
    FROM places p
    JOIN edges e ON e.cluster = p.cluster AND e.cycle = p.cycle AND e.place = p.place AND e.arrives = p.later
    LEFT JOIN derived.dispatches d
        ON d.cluster = e.cluster AND d.job_id = e.job_id AND coalesce(d.task_id, '1') = e.task AND d.start = e.start
    WHERE (e.job_id, e.task) <> (p.job_id, p.task) AND e.start < p.hi AND e."end" > p.lo
    UNION ALL BY NAME
    -- Some schedulers leave the end of an overdue job as it was.
    SELECT p.*, b.job_id AS other, b.task AS other_task, p.far_start AS other_end, p.lo AS clash, 'overrun' AS cause
    FROM places p JOIN (
        SELECT b.* FROM about b JOIN derived.cycles c ON c.cluster = b.cluster AND c.cycle = b.last
        WHERE NOT reserving AND b."end" <= c.time
    ) b USING (cluster, host)
    WHERE p.later AND p.cycle BETWEEN b.first AND b.last AND b."end" <= p.time AND p.old_start <= p.time + 300
), tenants AS (
    -- All that the crowded plan has on those hosts. Joining by blocks of cycles spares comparing every pair.
    SELECT p.change, p.host, b.reserving, b.start, b."end", b.cores
    FROM places p JOIN (
        SELECT *, position IN (SELECT position FROM edges WHERE arrives) AS is_new,
            unnest(range(greatest(first, $low - 1) // 16, least(last, $high) // 16 + 1)) AS block
        FROM about SEMI JOIN places USING (cluster, host)
    ) b ON b.cluster = p.cluster AND b.host = p.host AND b.block = p.crowded // 16
    WHERE p.crowded BETWEEN b.first AND b.last AND (b.job_id, b.task) <> (p.job_id, p.task)
        AND NOT (p.later AND p.in_order AND b.is_new AND b.first = p.cycle AND b.position > p.position
            AND b.start >= p.time_before)
), loads AS (
    SELECT change, host, clash, sum(cores) AS taken
    FROM (SELECT DISTINCT change, host, clash FROM suspects WHERE cause IS NOT NULL) JOIN tenants USING (change, host)
    WHERE within(clash, start, "end") GROUP BY ALL
), outages AS (
    FROM derived.host_states WHERE state <> 'up'
), evidence AS (
    -- Sharing a host proves nothing. Either both did not fit, or the job had to wait for just this one's end.
    SELECT s.change, cause, other AS job_id, other || '[' || other_task || ']' AS task, s.host,
        CASE cause WHEN 'made_room' THEN 3 ELSE 2 END AS rank, other_end AS weight
    FROM suspects s
    LEFT JOIN loads l USING (change, host, clash)
    LEFT JOIN derived.capacity c ON c.cluster = s.cluster AND c.host = s.host AND within(s.time, c.start, c."end")
    WHERE cause IS NOT NULL AND (other_end = far_start OR l.taken + s.cores > c.cores)
    UNION ALL BY NAME
    SELECT change, if(later, 'displaced', 'made_room') AS cause, p.host, if(later, 2, 3) AS rank, a."end" AS weight,
        coalesce(a.name, a.reservation_id, 'unnamed') AS advance
    FROM places p JOIN derived.advance_reservations a USING (cluster, host)
    WHERE a.start < hi AND coalesce(a."end", forever()) > lo AND if(later, granted, released) BETWEEN time_before AND time
    UNION ALL BY NAME
    -- A host's state is dated by another log, and a cycle's time can be an estimate, so the two may differ a little.
    SELECT change, if(later, 'host_left', 'host_joined') AS cause, p.host, 1 AS rank
    FROM places p JOIN outages o USING (cluster, host)
    WHERE if(later, o.start, o."end") BETWEEN time_before - least(15, time - time_before)
        AND time + least(15, time - time_before)
    UNION ALL BY NAME
    -- Jobs that end early never delay a promise, unless their host went with them.
    SELECT change, 'host_left' AS cause, p.host, 4 AS rank
    FROM places p ANTI JOIN tenants USING (change, host)
    WHERE later AND EXISTS (
        FROM edges e WHERE e.cluster = p.cluster AND e.cycle = p.cycle AND e.host = p.host AND NOT e.arrives AND NOT e.reserving
    ) AND NOT EXISTS (FROM edges e WHERE e.cluster = p.cluster AND e.cycle = p.cycle AND e.host = p.host AND e.arrives)
    UNION ALL BY NAME
    SELECT change, 'host_joined' AS cause, p.host, 4 AS rank
    FROM places p
    JOIN (SELECT cluster, host, min(first_booked) AS cycle FROM derived.booked_objects GROUP BY ALL) USING (cluster, host, cycle)
    WHERE NOT later AND NOT EXISTS (
        FROM derived.host_states s WHERE s.cluster = p.cluster AND s.host = p.host AND s.start < p.time_before
    )
)
SELECT change, cause,
    list(DISTINCT job_id ORDER BY job_id) FILTER (job_id IS NOT NULL) AS cause_jobs,
    list(DISTINCT host ORDER BY host) FILTER (host IS NOT NULL) AS cause_hosts,
    min(advance) AS cause_reservation,
    list(DISTINCT task ORDER BY task) FILTER (task IS NOT NULL) AS cause_tasks
FROM evidence GROUP BY change, cause
QUALIFY row_number() OVER (PARTITION BY change ORDER BY min(rank), max(weight) DESC, cause) = 1
