-- Each object and resource that any plan names.
CREATE TABLE derived.booked_objects AS
SELECT DISTINCT e.cluster, level, kind, resource, if(level = 'P', object, NULL) AS pe, queue, n.host
FROM (
    SELECT DISTINCT cluster, level, kind, resource, object, queue, host
    FROM stored.entries SEMI JOIN derived.stretches USING (source) WHERE level <> 'L'
) e
LEFT JOIN derived.host_names n ON n.cluster = e.cluster AND n.name = e.host;
