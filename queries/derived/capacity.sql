-- As `sizes`, but a host whose size nothing states has that of its peak.
CREATE TABLE derived.capacity AS
WITH guesses AS (
    FROM derived.peaks ANTI JOIN (FROM derived.sizes WHERE cores IS NOT NULL) USING (cluster, host)
)
SELECT s.* REPLACE (coalesce(cores, peak) AS cores, if(peak IS NULL, origin, 'estimate') AS origin)
FROM derived.sizes s LEFT JOIN guesses USING (cluster, host);
