SELECT block, source, first, last, start, "end", queue, host, amount
FROM stored.entries WHERE job_id IS NULL AND level = 'Q' AND kind = 'cores'
