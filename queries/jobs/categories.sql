WITH kinds AS (
    SELECT cluster, category, sum(tasks)::BIGINT AS jobs, sum(tasks * cores)::BIGINT AS cores,
        if(bool_or(coalesce("user" = '(others)', true)), NULL, count(DISTINCT "user")) AS users,  -- hidden or unknown
        coalesce(sum(tasks) FILTER (state IN ('held', 'error')), 0)::BIGINT AS blocked,
        max(wait_seconds) AS longest_wait_seconds,
        sum(tasks * wait_seconds) / sum(tasks) FILTER (wait_seconds IS NOT NULL) AS mean_wait_seconds,
        min(submitted) AS since, max(as_of) AS as_of
    FROM pending GROUP BY cluster, category
), starts AS (
    SELECT cluster, category, queue, cores, started FROM derived.runs($since, forever()) WHERE started >= $since
), names AS (
    -- Requests repeat, so each is only spelled out once.
    SELECT *, unnest([request_of(category), outline_of(queue, cores), outline_of(NULL, cores)]) AS kind
    FROM (SELECT DISTINCT cluster, category, queue, cores FROM starts)
), alike AS (
    SELECT k.cluster, k.category, count(*) FILTER (started >= since) AS started_meanwhile, max(started) AS last_started
    FROM kinds k
    JOIN (SELECT DISTINCT * FROM names) n ON n.cluster = k.cluster AND n.kind = k.category
    JOIN starts s ON s.cluster = n.cluster AND s.category IS NOT DISTINCT FROM n.category
        AND s.queue IS NOT DISTINCT FROM n.queue AND s.cores IS NOT DISTINCT FROM n.cores
    WHERE started <= as_of
    GROUP BY k.cluster, k.category
)
SELECT k.category, jobs, cores, users, blocked, longest_wait_seconds, mean_wait_seconds,
    if(k.category IS NOT NULL AND k.cluster IN (SELECT cluster FROM starts), coalesce(started_meanwhile, 0), NULL)
        AS started_meanwhile,
    last_started, as_of, k.cluster
FROM kinds k LEFT JOIN alike a ON a.cluster = k.cluster AND a.category = k.category
ORDER BY longest_wait_seconds DESC NULLS LAST, jobs DESC, k.cluster, k.category
