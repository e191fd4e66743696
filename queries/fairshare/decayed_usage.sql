-- What each user and project adds to the decayed usage between one moment and the next. The moments are $first, then
-- every $step seconds, and $last; the first takes all from $since on.
WITH runs AS (
    SELECT {payer}, name, started, until, cores * elapsed AS core_seconds, {amount} AS amount
    FROM derived.runs($since, $last) r WHERE cluster = $cluster AND started <= $last AND (until > $since OR started >= $since)
), filled AS (
    -- A run that is still going has no record yet. It is taken to use its cores as its owner's runs of that name
    -- typically did, or else as all of the owner's.
    SELECT r."user", project, started, greatest(until, started) AS until,
        coalesce(amount, core_seconds * coalesce(alike.per_core_second, own.per_core_second, $fallback)) AS amount
    FROM runs r
    LEFT JOIN (FROM typical_usage WHERE breadth = 0) alike ON alike."user" = r."user" AND alike.name = r.name
    LEFT JOIN (FROM typical_usage WHERE breadth = 1) own ON own."user" = r."user"
), numbered AS (
    SELECT *, unnest(numbers_between(
        greatest(ceil((started - $first) / $step), 0)::BIGINT,
        greatest(ceil((least(until, $last) - $first) / $step), 0)::BIGINT
    )) AS point
    FROM filled
), pieces AS (
    SELECT *, least($first + point * $step, $last) AS moment,
        greatest($since, if(point = 0, 0, $first + (point - 1) * $step)) AS lo
    FROM numbered
)
SELECT "user", project, point, coalesce(fsum(faded(amount, started, until, lo, moment, moment, $rate::DOUBLE)), 0) AS added
FROM pieces GROUP BY ALL
