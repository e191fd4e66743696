SELECT block, cluster, "user", project, account, "group", queue, pe,
    bool_or(gpus > 0) AS gpus, bool_or(memory_bytes > 0) AS memory
FROM stored.runs GROUP BY ALL
