-- What task records, steps and interim records add to their run.
WITH steps AS NOT MATERIALIZED (
    -- In Slurm a job's own record holds all that its steps do, unless they were read apart from it.
    FROM stored.steps WHERE scheduler <> 'slurm' OR attributes = '{"apart":true}'
), runs AS (
    SELECT cluster, job_id, coalesce(task_id, '') AS task, "user", submitted, started, ended, rank, host,
        run_number(source, line) AS run
    FROM stored.runs SEMI JOIN steps USING (cluster, job_id)
    WHERE ended IS NOT NULL
), attached AS (
    SELECT r.run, r.host AS master, s.*, s.step = '(interim)' AS interim
    FROM steps s
    ASOF JOIN runs r
        ON s.cluster = r.cluster AND s.job_id = r.job_id AND coalesce(s.task_id, '') = r.task AND s.started <= r.ended
    WHERE s.started >= coalesce(r.submitted, r.started) - 60
        AND coalesce(s."user" = r."user", true)
        AND (s.step <> '(interim)' OR r.rank = 0)  -- a whole record already holds what the interim ones do
)
SELECT run, job_id,
    min(started) FILTER (interim) AS started,
    max(max_memory_bytes) FILTER (scheduler = 'slurm') AS max_memory_bytes,
    fsum(cpu_seconds) AS cpu_seconds,
    fsum(memory_gb_seconds) AS memory_gb_seconds,
    fsum(io_gb) AS io_gb,
    coalesce(fsum(cpu_seconds) FILTER (interim), 0) AS interim_cpu_seconds,
    coalesce(fsum(memory_gb_seconds) FILTER (interim), 0) AS interim_memory_gb_seconds,
    coalesce(fsum(io_gb) FILTER (interim), 0) AS interim_io_gb,
    list_sort(list_distinct(list_append(list(host), any_value(master)))) AS hosts
FROM attached
GROUP BY run, job_id
