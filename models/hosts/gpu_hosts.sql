-- The type of each host's GPUs: as last listed, or else as its latest runs state it, or else empty.
SELECT cluster, host, coalesce(listed, used, '') AS gpu_type
FROM (SELECT DISTINCT cluster, host FROM derived.capacity WHERE gpus > 0)
LEFT JOIN (
    SELECT cluster, host, arg_max(text, time) AS listed FROM derived.host_facts WHERE fact = 'gpu_type' GROUP BY ALL
) USING (cluster, host)
LEFT JOIN (
    SELECT cluster, host, arg_max(gpu_type, (typed, gpu_type)) AS used FROM derived.queue_use
    WHERE gpu_type IS NOT NULL GROUP BY ALL
) USING (cluster, host)
