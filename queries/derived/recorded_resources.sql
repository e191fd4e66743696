-- What the records of each parallel environment, or of none, ask for.
CREATE TABLE derived.recorded_resources AS
SELECT cluster, pe, bool_or(gpus > 0) AS gpus, bool_or(memory_bytes > 0) AS memory FROM stored.runs GROUP BY ALL;
