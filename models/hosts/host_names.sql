-- A short and a qualified name are one host, under the short name, unless two qualified names share it.
WITH names AS (
    SELECT cluster, name FROM derived.named_hosts WHERE kind <> 'load' UNION SELECT cluster, host FROM derived.entry_summary
), shortened AS (
    SELECT *, split_part(name, '.', 1) AS short FROM names WHERE name NOT LIKE '@%'
)
SELECT cluster, name, if(bool_or(name = short) OVER alike AND count(*) OVER alike = 2, short, name) AS host
FROM shortened
WINDOW alike AS (PARTITION BY cluster, short)
