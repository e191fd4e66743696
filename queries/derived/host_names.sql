-- A short and a qualified name are one host, under the short name, unless two qualified names share it.
CREATE TABLE derived.host_names AS
WITH names AS (
    SELECT DISTINCT cluster, host AS name FROM stored.runs
    UNION SELECT cluster, unnest(hosts) FROM stored.runs WHERE hosts IS NOT NULL
    UNION SELECT DISTINCT cluster, host FROM stored.steps
    UNION SELECT DISTINCT cluster, host FROM stored.entries
    UNION SELECT DISTINCT cluster, host FROM stored.host_facts
    UNION SELECT DISTINCT cluster, member FROM stored.host_groups
    UNION SELECT DISTINCT cluster, host FROM stored.advance_reservations
), shortened AS (
    SELECT *, split_part(name, '.', 1) AS short FROM names WHERE name NOT LIKE '@%'
)
SELECT cluster, name, if(bool_or(name = short) OVER alike AND count(*) OVER alike = 2, short, name) AS host
FROM shortened
WINDOW alike AS (PARTITION BY cluster, short);
