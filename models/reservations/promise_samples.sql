-- A promise that stands for hours passes through several `leads`. It counts once in each, however often it changed.
SELECT o.cluster, o.job_id, reservation, lead, queue, size_class(cores) AS size, "user", project, started - start AS error,
    started, started_in, first, shortest
FROM derived.promised_starts o JOIN derived.reservers USING (reservation)
JOIN leads ON start - o.time >= shortest AND start - greatest(until - 1, o.time) < longest
WHERE started IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY reservation, lead ORDER BY first) = 1
