-- As `sizes`, but a host whose size nothing states has that of its peak.
WITH guesses AS (
    SELECT cluster, host, max(peak) AS peak, max(gpu_peak) AS gpu_peak
    FROM derived.peaks SEMI JOIN derived.unsized_hosts USING (cluster, host) GROUP BY ALL
)
SELECT s.* REPLACE (coalesce(cores, peak) AS cores, coalesce(gpus, gpu_peak) AS gpus, if(peak IS NULL, origin, 'estimate') AS origin)
FROM derived.sizes s LEFT JOIN guesses USING (cluster, host)
