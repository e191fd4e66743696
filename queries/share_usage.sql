-- What each user and project adds to the decayed usage between one moment and the next. The moments are $first, then
-- every $step seconds, and $last; the first takes all that came before it.
WITH runs AS (
    SELECT {payer}, name, started, until, cores * elapsed AS core_seconds, {amount} AS amount
    FROM derived.runs WHERE cluster = $cluster AND started <= $last
), habits AS (
    SELECT "user", name, grouping("user", name) AS breadth, median(amount / core_seconds) AS per_core_second
    FROM runs SEMI JOIN (FROM runs WHERE amount IS NULL) USING ("user")
    WHERE amount IS NOT NULL AND core_seconds > 0 GROUP BY "user", ROLLUP (name)
), filled AS (
    -- A run that is still going has no record yet. It is taken to use its cores as its owner's runs of that name
    -- typically did, or else as all of the owner's.
    SELECT r."user", project, started, greatest(until, started) AS until,
        coalesce(amount, core_seconds * coalesce(alike.per_core_second, own.per_core_second, $fallback)) AS amount
    FROM runs r
    LEFT JOIN (FROM habits WHERE breadth = 0) alike ON alike."user" = r."user" AND alike.name = r.name
    LEFT JOIN (FROM habits WHERE breadth = 1) own ON own."user" = r."user"
), numbered AS (
    SELECT *, unnest(generate_series(
        greatest(ceil((started - $first) / $step), 0)::BIGINT,
        greatest(ceil((least(until, $last) - $first) / $step), 0)::BIGINT
    )) AS point
    FROM filled
), pieces AS (
    SELECT *, least($first + point * $step, $last) AS moment, least(until, moment) AS hi,
        greatest(hi - if(point = 0, started, greatest(started, $first + (point - 1) * $step)), 0) AS seconds,
        $rate::DOUBLE * seconds AS fading
    FROM numbered
)
SELECT "user", project, point, coalesce(fsum(
    amount * if(until > started, seconds / (until - started), 1)
    * if(fading > 1e-6, (1 - exp(-fading)) / fading, 1 - fading / 2)  -- the mean decay within the piece
    * exp(-$rate::DOUBLE * (moment - hi))
), 0) AS added
FROM pieces GROUP BY ALL
