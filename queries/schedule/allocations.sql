-- How much of $resource each of the timeline's `bars` holds: by the plans, or else by the job's record.
-- The bounds only spare reading what cannot match.
WITH lines AS (
    SELECT e.cluster, job_id, coalesce(task_id, '1') AS task, state = 'RESERVING' AS reserving, start, level, object, resource,
        CASE $level WHEN 'host' THEN host WHEN 'pe' THEN object ELSE '(cluster)' END AS place, amount
    FROM derived.entries e JOIN chosen c USING (cluster) SEMI JOIN bars USING (cluster, job_id)
    WHERE stored_last >= $first_ordinal AND if(level = 'P', 'pe', coalesce(kind, resource)) = $resource AND level <> 'L' AND (level = 'G') = ($level = 'cluster')
        AND (state <> 'RESERVING' OR c.cycle BETWEEN first AND last)
    -- A job with two queues on a host has a line for each, so a dispatch's lines are those of its last cycle.
    QUALIFY reserving OR last = max(last) OVER (PARTITION BY e.cluster, job_id, task, reserving, start, level, object, resource)
), booked AS (
    -- The same amount can stand on a host and on its queues, and under two names for memory.
    SELECT cluster, job_id, task, reserving, start, place, max(amount) AS amount
    FROM (SELECT * EXCLUDE (object, amount), sum(amount) AS amount FROM lines GROUP BY ALL)
    GROUP BY ALL
), planned AS (
    SELECT bar, k.place, k.amount
    FROM bars b JOIN booked k ON k.cluster = b.cluster AND k.job_id = b.job_id AND k.task = coalesce(b.task_id, '1')
    WHERE k.reserving = (b.state = 'RESERVING') AND ($level <> 'host' OR k.place = b.host)
        -- A run starts a little after its dispatch, by a clock that may differ from the scheduler's.
        AND (abs(k.start - b.start) <= 300 OR (k.start IS NULL AND b.start IS NULL))
    QUALIFY row_number() OVER (PARTITION BY bar ORDER BY abs(k.start - b.start), k.start) = 1
), recorded AS (
    SELECT bar, max(if($level = 'pe', r.pe, b.host)) AS place,
        max(CASE $resource WHEN 'gpus' THEN r.gpus WHEN 'memory' THEN r.memory_bytes WHEN 'pe' THEN r.cores END
            * b.cores / nullif(r.cores, 0)) AS amount
    FROM bars b JOIN derived.runs($since - 86400, greatest($since, $last_start)) r ON r.cluster = b.cluster AND r.job_id = b.job_id AND r.started = b.start
    WHERE r.started BETWEEN $first_start AND $last_start AND r.until >= $since - 86400 AND r.task_id IS NOT DISTINCT FROM b.task_id AND b.state <> 'RESERVING'
    GROUP BY bar
)
SELECT bar, place, round(amount::DOUBLE, 4) AS amount
FROM (FROM planned UNION ALL FROM recorded ANTI JOIN planned USING (bar))
WHERE amount > 0 AND place IS NOT NULL
