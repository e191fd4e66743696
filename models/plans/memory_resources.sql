-- Where jobs take two kinds of memory, the more used one stands for both.
SELECT cluster, arg_max(resource, (lines, resource)) AS resource
FROM (SELECT cluster, resource, sum(lines) AS lines FROM derived.booked_objects WHERE kind = 'memory' GROUP BY ALL)
GROUP BY cluster
