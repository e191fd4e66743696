-- From the first listing of all hosts that lacks a host that an earlier one had, until the next that has it.
WITH numbered AS (
    SELECT *, row_number() OVER series AS number, lead(time) OVER series AS next
    FROM derived.listings WINDOW series AS (PARTITION BY cluster ORDER BY time)
), named AS (
    SELECT DISTINCT f.cluster, n.host, time, number, next
    FROM stored.host_facts f JOIN numbered USING (cluster, time)
    JOIN derived.host_names n ON n.cluster = f.cluster AND n.name = f.host
    WHERE fact = 'state' OR (fact = 'cores' AND queue IS NULL)
)
SELECT cluster, host, next AS start, lead(time, 1, forever()) OVER series AS "end"
FROM named WINDOW series AS (PARTITION BY cluster, host ORDER BY time)
QUALIFY next < "end"
