-- Job and advance reservations as known at $moment that touch [$lo, $hi), with the cores that they held in it.
-- Advance reservations lie from $used_from to $used_until. The clusters in $recorded have job records.
-- Without $past, the job reservations that the chosen plan lacks are left out.
WITH open AS (
    SELECT reservation, cycle, time FROM derived.job_reservations JOIN chosen USING (cluster) WHERE cycle BETWEEN first AND last
), waits AS (
    SELECT cluster, reservation, job_id, task, since, cores, queue, first_promise, last_promise, "end",
        if(started_in <= cycle, started, NULL) AS started, false AS in_plan, false AS dated, least(until, $moment) AS until, slips
    FROM derived.job_reservations JOIN chosen USING (cluster) WHERE $past AND last < cycle
    UNION ALL BY NAME
    FROM (
        SELECT cluster, reservation, job_id, task, min(o.time) AS since, arg_max(cores, first) AS cores,
            arg_max(queue, first) AS queue, arg_min(start, first) AS first_promise, arg_max(start, first) AS last_promise,
            arg_max(o."end", first) AS "end", max(started) FILTER (started_in <= c.cycle) AS started,
            bool_or(last >= c.cycle AND coalesce(c.time >= $moment - $plan_life, true)) AS in_plan,
            bool_or(last >= c.cycle AND start IS NOT NULL) AS dated, least(max(until), $moment) AS until
        FROM derived.promised_starts o JOIN open c USING (reservation) WHERE first <= c.cycle
        GROUP BY cluster, reservation, job_id, task
    ) LEFT JOIN (
        SELECT reservation, count(*) AS slips FROM derived.promises p JOIN open c USING (reservation)
        WHERE p.cycle <= c.cycle AND begins AND moved > 0 GROUP BY ALL
    ) USING (reservation)
), job_costs AS (
    SELECT reservation, fsum(held_cores * overlap(lo, hi, $lo, least($hi, $moment))) AS held
    FROM derived.drains($lo, $hi) WHERE $past OR reservation IN (SELECT reservation FROM open) GROUP BY reservation
), costs AS (
    SELECT cluster, reservation_id, start, "end", fsum(held_cores * overlap(lo, hi, $lo, least($hi, $moment))) AS held
    FROM derived.drains WHERE reservation IS NULL GROUP BY ALL
), measured AS (
    -- Without plans, or without the hosts' sizes, held cores are unknown.
    SELECT cluster, since AS planned_since FROM derived.plan_spans
    WHERE plans > 0 AND cluster IN (SELECT cluster FROM derived.capacity WHERE cores IS NOT NULL)
), jobs AS (
    SELECT 'job' AS kind, w.* EXCLUDE (task, in_plan, dated, until, slips), r.task_id, r.name, r."user", r.project, r.submitted,
        CASE WHEN started IS NOT NULL THEN 'started' WHEN NOT in_plan THEN 'dropped' WHEN dated THEN 'promised'
            ELSE 'undated' END AS state,
        coalesce(slips, 0) AS slips, coalesce(started, last_promise) - first_promise AS slipped_seconds,
        coalesce(started, if(in_plan, $moment, until)) - since AS age_seconds,
        c.held, a.held_cores, a.planned_held_core_seconds
    FROM waits w JOIN derived.reservers r USING (reservation) LEFT JOIN job_costs c USING (reservation)
    LEFT JOIN ahead a ON in_plan AND a.cluster = w.cluster AND a.job_id = w.job_id AND a.task = w.task
    WHERE coalesce(since < $hi AND coalesce(started, if(in_plan, $moment, until)) >= $lo, true)
), windows AS (
    SELECT cluster, reservation_id, start, "end", max(name) AS name, max("user") AS "user", min(queue) AS queue,
        sum(cores)::INTEGER AS cores, min(granted) AS since,
        least(coalesce("end", forever()), max(released) FILTER (released <= $moment)) AS until,
        sum(cores * overlap(start, least("end", released, $moment), $lo, $hi))::DOUBLE AS reserved_core_seconds
    FROM derived.advance_reservations
    WHERE coalesce(cluster = $cluster, true) AND coalesce(granted <= $moment, true)
    GROUP BY cluster, reservation_id, start, "end"
), aliases AS (
    -- A record can call a reservation by another id than its listing does.
    SELECT cluster, object AS alias, arg_max(value, time) AS id FROM stored.configuration
    WHERE kind = 'reservation' AND name = 'id' GROUP BY ALL
), inside AS (
    SELECT r.cluster, coalesce(id, reservation_id) AS reservation_id, cores, started, until
    FROM derived.runs($used_from, $used_until) r LEFT JOIN aliases a ON a.cluster = r.cluster AND alias = reservation_id
    WHERE reservation_id IS NOT NULL AND started < $used_until AND until > $used_from
), use AS (
    SELECT w.cluster, w.reservation_id, w.start,
        sum(r.cores * overlap(r.started, r.until, greatest(w.start, $lo), least(w.until, $moment, $hi))) AS used
    FROM windows w JOIN inside r USING (cluster, reservation_id) GROUP BY ALL
), advance AS (
    SELECT 'advance' AS kind, w.* EXCLUDE (start, until), w.start AS first_promise, w.start AS last_promise,
        if(w.start <= $moment AND w.start < until, w.start, NULL) AS started,
        CASE WHEN until <= w.start THEN 'dropped' WHEN until <= $moment THEN 'ended' WHEN w.start <= $moment THEN 'active'
            ELSE 'promised' END AS state,
        0 AS slips, least(until, $moment) - since AS age_seconds, c.held, a.held_cores, a.planned_held_core_seconds,
        -- Only records tell which jobs ran in it, and they name it by its id.
        if(w.reservation_id IS NOT NULL AND list_contains($recorded::VARCHAR[], w.cluster) AND untold.start IS NULL,
            coalesce(used, 0), NULL)::DOUBLE AS used_core_seconds
    FROM windows w LEFT JOIN use USING (cluster, reservation_id, start) LEFT JOIN untold USING (cluster, reservation_id, start)
    LEFT JOIN costs c ON c.cluster = w.cluster AND c.start = w.start AND c."end" IS NOT DISTINCT FROM w."end"
        AND c.reservation_id IS NOT DISTINCT FROM w.reservation_id
    LEFT JOIN ahead a ON a.job_id IS NULL AND a.cluster = w.cluster AND a.start = w.start AND w.until > $moment
        AND a.reservation_id IS NOT DISTINCT FROM w.reservation_id
    WHERE least(since, w.start) < $hi AND until >= $lo
)
SELECT kind, job_id, task_id, "user", cores, first_promise, last_promise, started, slips,
    if(m.cluster IS NULL, NULL, round(coalesce(held, 0), 6)) AS held_core_seconds,
    if(m.cluster IS NULL, NULL, coalesce(planned_held_core_seconds, 0)) AS planned_held_core_seconds,
    if(m.cluster IS NULL, NULL, coalesce(held_cores, 0)) AS held_cores,
    state, slipped_seconds, age_seconds, since, "end", reserved_core_seconds, used_core_seconds,
    used_core_seconds / nullif(reserved_core_seconds, 0) AS used,
    reservation_id, name, project, queue, size_class(cores) AS size, submitted, e.cluster, reservation
FROM (FROM jobs UNION ALL BY NAME FROM advance) e LEFT JOIN measured m ON m.cluster = e.cluster
    AND coalesce(e."end" > planned_since OR kind = 'job', true)
ORDER BY since, job_id, task_id, reservation_id
