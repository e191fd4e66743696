WITH chosen AS (
    {chosen}
), aliases AS (
    SELECT cluster, map(list(name), list(host)) AS alias FROM derived.host_aliases GROUP BY cluster
)
SELECT r.cluster, job_id, task_id, name, "user", "group", account, project, queue,
    submitted, eligible, started, ended, outcome, exit_code, r.cores, gpus,
    if(estimated, 0, r.cores * elapsed) AS core_seconds,
    round(cpu_seconds, 6) AS cpu_seconds,
    if(started >= submitted, started - submitted, NULL) AS wait_seconds,
    time_limit_seconds,
    array_to_string(
        list_transform(coalesce(p.hosts, r.hosts, step_hosts, [host]), lambda named: coalesce(alias[named], named)), ' '
    ).nullif('') AS hosts,
    s.path AS source, line,
    department, category, pe, status,
    if(estimated, NULL, wall_seconds) AS wall_seconds,
    if(estimated, r.cores * elapsed, 0) AS estimated_core_seconds,
    if(estimated, 0, coalesce(r.part, 0)) AS period_core_seconds,
    if(estimated, 0, gpus * elapsed) AS gpu_seconds,
    if(started >= eligible, started - eligible, NULL) AS eligible_wait_seconds,
    memory_bytes, max_memory_bytes, reservation_id, last_of_job, attributes,
    qos, gpu_type, nodes, billing, energy_joules, server AS pbs_server
FROM chosen r
LEFT JOIN (SELECT run, hosts FROM derived.planned_hosts($since, $till)) p USING (run)
LEFT JOIN aliases USING (cluster)
LEFT JOIN (SELECT id, path FROM stored.sources) s ON s.id = r.source
ORDER BY {order}, r.cluster, length(job_id), job_id, length(task_id), task_id, started, key_text
