-- What the plans claim on each host, in cycles `first` to `last`: cores for a job reservation, and running jobs' memory.
CREATE TABLE derived.claims AS
WITH memory_resources AS (
    -- Where jobs take two kinds of memory, the more used one stands for both.
    SELECT cluster, arg_max(resource, lines) AS resource
    FROM (
        SELECT cluster, resource, count(*) AS lines FROM stored.entries SEMI JOIN derived.stretches USING (source)
        WHERE kind = 'memory' GROUP BY ALL
    )
    GROUP BY cluster
)
SELECT cluster, host, first, last, cores AS reserved, 0 AS memory
FROM derived.bookings WHERE reserving AND in_queue AND start IS NOT NULL
UNION ALL
SELECT cluster, host, first, last, 0, amount
FROM derived.entries SEMI JOIN memory_resources USING (cluster, resource)
WHERE state <> 'RESERVING' AND level = 'H' AND kind = 'memory';
