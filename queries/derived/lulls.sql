-- Stretches of over an hour in which no run ended.
CREATE TABLE derived.lulls AS
WITH hours AS (
    SELECT cluster, min(ended) AS first, max(ended) AS last FROM stored.runs
    WHERE ended IS NOT NULL GROUP BY cluster, ended // 3600
)
SELECT cluster, last AS start, lead(first) OVER (PARTITION BY cluster ORDER BY first) AS "end" FROM hours
QUALIFY "end" > start + 3600;
