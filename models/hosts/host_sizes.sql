SELECT cluster, host, start, "end", cores, first FROM derived.capacity WHERE first IS NOT NULL
