-- One row per run and host that it names, with the host's `share` of the run. `fits` means that those cores are known
-- to have been on that host.
WITH listed AS (
    SELECT r.* EXCLUDE (hosts, host_cores, step_hosts),
        coalesce(p.hosts, r.hosts, r.step_hosts) AS hosts,
        coalesce(p.cores, r.host_cores) AS weights,
        -- Where a parallel environment's rule is not loaded, these customary names mean one host.
        coalesce(
            r.cores <= 1 OR r.nodes = 1
            OR coalesce(pes.single, regexp_matches(r.pe, '^(smp|omp|openmp|shm|sharedmem|thread(s|ed)?)($|[._-])', 'i')),
            false
        ) AS single
    FROM derived.runs(period_start, period_end) r
    LEFT JOIN (SELECT run, hosts, cores FROM derived.planned_hosts(period_start, period_end)) p USING (run)
    LEFT JOIN derived.single_host_pes pes USING (cluster, pe)
), spread AS (
    SELECT * EXCLUDE (host, hosts, weights, single), unnest(coalesce(hosts, [host])) AS host,
        if(hosts IS NULL, 1, coalesce(unnest(weights) / nullif(list_sum(weights), 0), 1 / len(hosts)))::DOUBLE AS share,
        if(hosts IS NULL, single, weights IS NOT NULL OR len(hosts) = 1) AS fits,
        hosts IS NULL AND NOT single AS master_only, coalesce(len(hosts) > 1, false) AS shared
    FROM listed
)
SELECT s.* REPLACE (if(s.host NOT LIKE '@%', coalesce(n.host, s.host), '(unplaced)') AS host)
FROM spread s LEFT JOIN derived.host_aliases n ON n.cluster = s.cluster AND n.name = s.host
