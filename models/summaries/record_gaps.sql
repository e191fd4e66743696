WITH hours AS (
    SELECT cluster, min(first) AS first, max(last) AS last FROM derived.record_hours GROUP BY cluster, first // 3600
)
SELECT cluster, last AS start, lead(first) OVER (PARTITION BY cluster ORDER BY first) AS "end" FROM hours
QUALIFY "end" > start + 3600
