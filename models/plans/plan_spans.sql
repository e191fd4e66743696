-- `since` and `till` bound the cycles that have entries.
SELECT cluster, count(*) AS cycles, count(*) FILTER (entries > 0) AS plans,
    min(time) AS first, max(time) AS last, max(until) AS until,
    min(time) FILTER (entries > 0) AS since, max(until) FILTER (entries > 0) AS till
FROM derived.cycles GROUP BY cluster
