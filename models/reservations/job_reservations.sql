-- Each job reservation as it stands after its `last` cycle. For an earlier cycle, reservations.sql sums up its promised starts anew.
SELECT * EXCLUDE (counted), coalesce(counted, 0) AS slips
FROM (
    SELECT cluster, reservation, job_id, task, min(first) AS first, max(last) AS last, min(time) AS since,
        arg_max(cores, first) AS cores, arg_max(queue, first) AS queue, arg_min(start, first) AS first_promise,
        arg_max(start, first) AS last_promise, arg_max("end", first) AS "end", max(started) AS started,
        max(started_in) AS started_in, max(until) AS until
    FROM derived.promised_starts GROUP BY cluster, reservation, job_id, task
)
LEFT JOIN (SELECT reservation, count(*) AS counted FROM derived.promises WHERE begins AND moved > 0 GROUP BY ALL)
    USING (reservation)
