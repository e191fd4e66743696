-- A pool is the hosts of a queue, those with one type of GPU, or those that are both. What it does not go by is null.
SELECT *, NULL::VARCHAR AS gpu_type FROM derived.queue_hosts
UNION ALL BY NAME FROM derived.queue_hosts JOIN derived.gpu_hosts USING (cluster, host)
UNION ALL BY NAME SELECT *, 0 AS start, forever() AS "end", false AS estimated FROM derived.gpu_hosts
