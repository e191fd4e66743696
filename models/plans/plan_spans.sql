-- `since` and `till` bound the `plans`: the cycles that have entries, and would have those of running jobs.
SELECT cluster, count(*) AS cycles, count(*) FILTER (is_plan) AS plans,
    min(time) AS first, max(time) AS last, max(until) AS until,
    min(time) FILTER (is_plan) AS since, max(until) FILTER (is_plan) AS till
FROM (SELECT *, entries > 0 AND tells_running AS is_plan FROM derived.cycles) GROUP BY cluster
