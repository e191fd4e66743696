-- One row per advance reservation and host, or one with no host where its place is unknown. It was in the plan from
-- `granted` until `released`. The plan gives places and no names; the other sources give names.
CREATE TABLE derived.advance_reservations AS
WITH written AS (
    SELECT e.cluster, start, "end", queue, host, c.time,
        sum(amount) FILTER (amount > 0) AS taken, bool_or(amount < 0) AS given_back
    FROM derived.entries e JOIN derived.cycles c ON c.cluster = e.cluster AND c.cycle BETWEEN e.first AND e.last
    WHERE job_id IS NULL AND level = 'Q' AND kind = 'cores'
    GROUP BY e.cluster, start, "end", queue, host, c.cycle, c.time
), planned AS (
    -- The lines are written again when a host's consumables change, so they do not add up over cycles.
    SELECT cluster, start, "end", queue, host,
        max(taken) AS cores, min(time) FILTER (taken > 0) AS granted,
        if(max(time) FILTER (given_back) >= max(time) FILTER (taken > 0), max(time), NULL) AS released
    FROM written GROUP BY cluster, start, "end", queue, host HAVING max(taken) > 0
), told AS (
    SELECT a.* REPLACE (n.host AS host), (s.as_of IS NULL, a.time) AS trust
    FROM stored.advance_reservations a
    JOIN stored.sources s ON s.id = a.source
    LEFT JOIN derived.host_names n ON n.cluster = a.cluster AND n.name = a.host
), named AS (
    SELECT cluster, reservation_id, arg_max(COLUMNS('^(account|start|end)$'), trust),
        -- qrstat's text cuts names.
        arg_max(name, (length(name), trust)) AS name, arg_max("user", (length("user"), trust)) AS "user",
        coalesce(min(submitted), min(time)) AS granted, min(time) FILTER (state IN ('ended', 'deleted')) AS released
    FROM told GROUP BY cluster, reservation_id
), accounted AS (
    SELECT cluster, reservation_id, queue, host, max(cores) AS cores FROM told WHERE host IS NOT NULL GROUP BY ALL
), alike AS (
    FROM named QUALIFY row_number() OVER (PARTITION BY cluster, start, "end" ORDER BY released DESC NULLS FIRST, reservation_id) = 1
)
SELECT p.cluster, n.reservation_id, n.name, n."user", n.account, p.start, p."end", p.queue, p.host,
    p.cores::INTEGER AS cores, p.granted, coalesce(n.released, p.released) AS released
FROM planned p LEFT JOIN alike n USING (cluster, start, "end")
UNION ALL
SELECT n.cluster, n.reservation_id, n.name, n."user", n.account, n.start, n."end", a.queue, a.host,
    a.cores, n.granted, n.released
FROM named n ANTI JOIN planned USING (cluster, start, "end") LEFT JOIN accounted a USING (cluster, reservation_id)
WHERE n.start IS NOT NULL;
