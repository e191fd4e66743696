-- Each difference is measured by itself, not as a remainder, so that their sum is a check.
WITH finished AS (
    SELECT *, scheduler = 'gridengine' AS known_to_qacct, within(started, $lo, $hi) AS starts_inside,
        part(cores * elapsed, started, until, $lo, $hi) AS inside
    FROM derived.runs($lo, $hi) WHERE NOT estimated AND started < $hi AND until >= $lo
), tasks AS (
    SELECT fsum(wall_seconds) AS seconds FROM stored.steps($lo, $hi)
    WHERE scheduler = 'gridengine' AND step <> '(interim)' AND within(started, $lo, $hi)
)
SELECT -(SELECT seconds FROM tasks) AS task_records,
    fsum((cores - 1) * elapsed) FILTER (known_to_qacct AND starts_inside) AS slots,
    -sum(part(cores * elapsed, started, until, $hi, forever())) FILTER (known_to_qacct AND starts_inside) / 1e6 AS after_end,
    sum(inside) FILTER (known_to_qacct AND NOT starts_inside) / 1e6 AS before_start,
    sum(inside) FILTER (known_to_qacct IS NOT true) / 1e6 AS other_schedulers
FROM finished
