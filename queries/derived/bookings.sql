-- What each job holds or reserves, unchanged from cycle `first` to `last`. The `place` is a host, or else a
-- cluster-wide consumable or a quota. Within a pass, `position` orders the bookings that it made by their priority.
CREATE TABLE derived.bookings AS
WITH lines AS (
    SELECT cluster, job_id, coalesce(task_id, '1') AS task, state = 'RESERVING' AS reserving,
        start, coalesce("end", forever()) AS "end", if(level = 'Q', host, object || ':' || resource) AS place,
        host, queue, if(level = 'Q', amount, 0) AS cores, first, last, run_number(source, line) AS position
    FROM derived.entries
    WHERE job_id IS NOT NULL AND start IS NOT NULL AND (level IN ('G', 'L') OR (level = 'Q' AND kind = 'cores'))
), marked AS (
    -- A change of state, or of file, begins a new entry for the same booking.
    SELECT *, coalesce(first > 1 + max(last) OVER (alike ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS begins
    FROM lines
    WINDOW alike AS (PARTITION BY cluster, job_id, task, reserving, start, "end", place, queue, cores ORDER BY first, last)
), numbered AS (
    SELECT *, max(first) FILTER (begins)
        OVER (PARTITION BY cluster, job_id, task, reserving, start, "end", place, queue, cores ORDER BY first, last) AS since
    FROM marked
)
SELECT cluster, job_id, task, reserving, start, "end", place, host, queue, cores, since AS first, max(last) AS last,
    arg_min(position, numbered.first) AS position
FROM numbered
GROUP BY cluster, job_id, task, reserving, start, "end", place, host, queue, cores, since;
