-- `first` and `last` are ordinals in the source; `first_booked` is the first in which a job has cores in the queue.
SELECT block, cluster, source, level, kind, if(level = 'L', NULL, resource) AS resource, if(level = 'P', object, NULL) AS pe,
    queue, host, count(*) AS lines, min(first) AS first, max(last) AS last,
    min(first) FILTER (level = 'Q' AND kind = 'cores' AND job_id IS NOT NULL AND start IS NOT NULL) AS first_booked,
    count(*) FILTER (state = 'RESERVING' AND job_id IS NOT NULL) AS reserving,
    count(*) FILTER (start IS NOT NULL AND "end" IS NULL) AS endless
FROM stored.entries GROUP BY ALL
