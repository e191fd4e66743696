-- The lines of one job that stand together from cycle `first` to `last`, as one row.
WITH together AS (
    SELECT source, first, last, job_id, task_id, state, start, "end", min(line) AS line,
        min(line) FILTER (level = 'Q') AS queue_line, min(queue) AS queue,
        sum(amount) FILTER (level = 'Q' AND kind = 'cores') AS cores,
        max(amount) FILTER (level = 'P' AND kind = 'cores') AS parallel_cores, max(object) FILTER (level = 'P') AS pe,
        bool_or(state = 'SUSPENDED' AND is_lendable(kind, resource)) AS lends
    FROM stored.entries WHERE job_id IS NOT NULL
    GROUP BY ALL
)
SELECT s.cluster, t.* EXCLUDE (source, line) REPLACE (
        greatest(t.first, s.low) + s.shift AS first, least(t.last, s.high) + s.shift AS last
    ),
    run_number(t.source, line) AS position
FROM together t JOIN derived.cycle_ranges s ON s.source = t.source AND t.first <= s.high AND t.last >= s.low
