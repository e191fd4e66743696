-- The sources that speak for a cluster's fair share. Where Maui schedules, the files of PBS's own scheduler lie unused.
WITH named AS (
    SELECT id AS source, cluster, split_part(format, '-', 1) AS scheduler FROM stored.sources
)
FROM named WHERE scheduler <> 'pbs' OR cluster NOT IN (SELECT cluster FROM named WHERE scheduler = 'maui')
