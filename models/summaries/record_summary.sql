SELECT block, cluster, count(*) AS runs, count(started) AS starts,
    least(min(submitted), min(whole_start(rank, started, ended, wall_seconds, NULL))) AS first,
    greatest(max(submitted), max(started), max(ended), max(seen) FILTER (outcome IS NULL)) AS last,
    min(ended) AS first_record, max(ended) AS last_record, max(ended) FILTER (rank >= 3) AS last_logged,
    max(ended - started) AS longest_run_seconds
FROM stored.runs GROUP BY block, cluster
