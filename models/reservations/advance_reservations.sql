-- One row per advance reservation and host, or one with no host where its place is unknown. It was in the plan from
-- `granted` until `released`. The plan gives places and no names; the other sources give names.
WITH written AS (
    SELECT c.cluster, start, "end", queue, coalesce(n.host, e.host) AS host, c.time,
        sum(amount) FILTER (amount > 0) AS taken, bool_or(amount < 0) AS given_back
    FROM derived.advance_entries e
    JOIN derived.cycle_ranges r ON r.source = e.source AND e.first <= r.high AND e.last >= r.low
    JOIN derived.cycles c
        ON c.cluster = r.cluster AND c.cycle BETWEEN greatest(e.first, low) + shift AND least(e.last, high) + shift
    LEFT JOIN derived.host_aliases n ON n.cluster = r.cluster AND n.name = e.host
    GROUP BY c.cluster, start, "end", queue, coalesce(n.host, e.host), c.cycle, c.time
), planned AS (
    -- The lines are written again when a host's consumables change, so they do not add up over cycles.
    SELECT cluster, start, "end", queue, host,
        max(taken) AS cores, min(time) FILTER (taken > 0) AS granted,
        if(max(time) FILTER (given_back) >= max(time) FILTER (taken > 0), max(time), NULL) AS released
    FROM written GROUP BY cluster, start, "end", queue, host HAVING max(taken) > 0
), statements AS (
    SELECT a.* REPLACE (coalesce(n.host, a.host) AS host), (s.as_of IS NULL, a.time) AS trust, s.format
    FROM stored.advance_reservations a
    JOIN stored.sources s ON s.id = a.source
    LEFT JOIN derived.host_aliases n ON n.cluster = a.cluster AND n.name = a.host
), told AS (
    -- What is said of an id with no occurrence holds for each of them that had been heard of by then.
    SELECT s.* REPLACE (coalesce(s.occurrence, o.occurrence, 0) AS occurrence)
    FROM statements s
    LEFT JOIN (SELECT cluster, reservation_id, occurrence, min(time) AS first, max(time) AS last FROM statements
        WHERE occurrence IS NOT NULL GROUP BY ALL) o
        ON s.occurrence IS NULL AND o.cluster = s.cluster AND o.reservation_id = s.reservation_id
        AND (s.time >= o.first - 900 OR s.state IS NULL)
    WHERE s.reservation_id IS NOT NULL
), unlisted AS (
    SELECT t.cluster, reservation_id, occurrence, min(l.time) AS missed
    FROM (SELECT cluster, reservation_id, occurrence, format, max(time) AS time FROM told GROUP BY ALL) t
    ASOF JOIN (SELECT cluster, format, time FROM statements WHERE state = 'listed') l
        ON l.cluster = t.cluster AND l.format = t.format AND t.time < l.time
    GROUP BY ALL
), named AS (
    SELECT cluster, reservation_id, occurrence, arg_max(COLUMNS('^(account|start|end)$'), trust),
        -- qrstat's text cuts names.
        arg_max(name, (length(name), trust)) AS name, arg_max("user", (length("user"), trust)) AS "user",
        coalesce(min(submitted), min(time)) AS granted,
        least(min(time) FILTER (state IN ('ended', 'deleted')), min(missed)) AS released
    FROM told LEFT JOIN unlisted USING (cluster, reservation_id, occurrence) GROUP BY cluster, reservation_id, occurrence
), of_the_window AS (
    -- Slurm's history begins a new window where a reservation is resized. Its listings keep the first start.
    SELECT t.* FROM told t JOIN named n USING (cluster, reservation_id, occurrence) WHERE host IS NOT NULL
    QUALIFY coalesce(t."end" = n."end", true)
        OR NOT bool_or(t."end" = n."end") OVER (PARTITION BY cluster, reservation_id, occurrence)
), places AS (
    -- Not all of PBS's records tell that a reservation takes its hosts whole.
    SELECT cluster, reservation_id, occurrence, queue, host, max(start) AS start,
        if(bool_or(cores IS NULL AND format LIKE 'pbs-%'), NULL, max(cores)) AS cores
    FROM (
        -- A reservation that moves leaves its earlier hosts.
        FROM of_the_window
        QUALIFY start IS NULL OR time = max(time) OVER (PARTITION BY cluster, reservation_id, occurrence, format)
    )
    GROUP BY ALL
), accounted AS (
    SELECT cluster, reservation_id, occurrence, queue, host, cores FROM places WHERE cores IS NOT NULL
    UNION ALL
    SELECT p.cluster, reservation_id, occurrence, queue, coalesce(c.host, nullif(p.host, '@all')), c.cores
    FROM places p LEFT JOIN derived.capacity c
        ON c.cluster = p.cluster AND p.host IN (c.host, '@all') AND within(p.start, c.start, c."end") AND NOT c.out_of_service
    WHERE p.cores IS NULL
), alike AS (
    FROM named QUALIFY row_number() OVER (PARTITION BY cluster, start, "end" ORDER BY released DESC NULLS FIRST, reservation_id) = 1
)
SELECT p.cluster, n.reservation_id, n.name, n."user", n.account, p.start, p."end", p.queue, p.host,
    p.cores::INTEGER AS cores, p.granted, coalesce(n.released, p.released) AS released
FROM planned p LEFT JOIN alike n USING (cluster, start, "end")
UNION ALL
SELECT n.cluster, n.reservation_id, n.name, n."user", n.account, n.start, n."end", a.queue, a.host,
    a.cores, n.granted, n.released
FROM named n ANTI JOIN planned USING (cluster, start, "end") LEFT JOIN accounted a USING (cluster, reservation_id, occurrence)
WHERE n.start IS NOT NULL
