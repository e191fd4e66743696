CREATE MACRO forever() AS 1099511627776;  -- periods.FOREVER

-- One number for a record, to join on.
CREATE MACRO run_number(source, line) AS (source::BIGINT << 40) + line;

-- A record of rank 0 can have been cut at midnight. Its interim records know the start, and failing them its wallclock.
CREATE MACRO whole_start(rank, started, ended, wall_seconds, interim_start) AS CASE
    WHEN rank = 0 THEN coalesce(interim_start, if(ended - wall_seconds < started - 5, (ended - wall_seconds)::BIGINT, started))
    ELSE started
END;

-- How many times a request is granted. `apart` says that the master task has one of its own, and takes no slot.
CREATE MACRO times_granted(per, cores, hosts, apart) AS
    CASE per WHEN 'job' THEN 1 WHEN 'host' THEN coalesce(len(hosts), 1) ELSE cores + coalesce(apart, false)::INTEGER END;

-- The narrower integer is several times quicker to get.
CREATE MACRO millionths(total) AS if(abs(total) < 9e12, (total * 1e6)::BIGINT, try_cast(total * 1e6 AS HUGEINT));

-- The fraction of the time from `started` to `ended` that lies before `moment`.
CREATE MACRO progress(started, ended, moment) AS
    CASE WHEN moment <= started THEN 0 WHEN moment >= ended THEN 1 ELSE (moment - started) / (ended - started) END;

-- What lies between two such fractions of a `total`, as a whole number. As a difference of running totals, the parts
-- of neighboring periods add up exactly, and as integers they sum to the same in any order.
CREATE MACRO part_between(total, low, high) AS CASE
    WHEN abs(total) >= 9e18 THEN try_cast(total * high AS HUGEINT) - try_cast(total * low AS HUGEINT)
    ELSE (total * high)::BIGINT - (total * low)::BIGINT
END;

-- A period's part, in millionths, of a `total` that is spread evenly from `started` to `ended`.
CREATE MACRO part(total, started, ended, lo, hi) AS
    part_between(total::DOUBLE * 1e6, progress(started, ended, lo), progress(started, ended, hi));

-- The same for an amount that grows at a steady `rate`. The parts of a run that is going stay as they are meanwhile.
CREATE MACRO steady_part(rate, started, until, lo, hi) AS
    try_cast(rate::DOUBLE * 1e6 * (greatest(least(until, hi), started) - started) AS HUGEINT)
    - try_cast(rate::DOUBLE * 1e6 * (greatest(least(until, lo), started) - started) AS HUGEINT);

-- Which of the days or weeks between the `edges` holds a moment, counted from 1. They are all about `width` long.
CREATE MACRO unit_near(moment, edges, guess) AS guess + (moment >= edges[guess + 1])::INTEGER - (moment < edges[guess])::INTEGER;
CREATE MACRO unit_of(moment, edges, width) AS unit_near(moment, edges, (moment - edges[1]) // width + 1);

-- Most runs lie within one, and a series is slow.
CREATE MACRO numbers_between(first, last) AS if(first = last, [first], generate_series(first, last));

CREATE MACRO from_millionths(amount) AS amount::DECIMAL(38, 0) * 0.000001;

CREATE MACRO overlap(started, ended, lo, hi) AS greatest(0, least(ended, hi) - greatest(started, lo));

-- What is left at `moment` of the part of `total` that was used between `lo` and `hi`.
CREATE MACRO mean_left(fading) AS if(fading > 1e-6, (1 - exp(-fading)) / fading, 1 - fading / 2);
CREATE MACRO faded(total, started, ended, lo, hi, moment, rate) AS
    total * if(ended > started, overlap(started, ended, lo, hi) / (ended - started), 1)
    * mean_left(rate * overlap(started, ended, lo, hi)) * exp(-rate * (moment - least(ended, hi)));

CREATE MACRO within(moment, lo, hi) AS moment >= lo AND moment < hi;

-- The parts of a host's free cores, of which so many are `offline`, `claimed` by reservations, and `blocked` by a job
-- that has all the memory or wants the host to itself.
CREATE MACRO down_cores(free, offline) AS least(free, offline);
CREATE MACRO held_cores(free, offline, claimed) AS least(greatest(free - offline, 0), claimed);
CREATE MACRO stranded_cores(free, offline, claimed, blocked) AS least(greatest(free - offline - claimed, 0), blocked);

-- Whether a request keeps other jobs off its hosts, in the words of PBS, Grid Engine, Torque and LoadLeveler. Slurm gives
-- such a job all the cores.
CREATE MACRO is_exclusive(category) AS
    regexp_matches(category, '\bplace=\S*\bexcl|\bexcl(usive)?=(true|1)\b|\bnaccesspolicy=single(job|task)|\bnot_shared', 'i');

-- As a claim, more cores than any host has.
CREATE MACRO whole_host() AS 65536;

-- Whether an entry is of cores that are given out again while its job is suspended. Grid Engine's slots are not.
CREATE MACRO is_lendable(kind, resource) AS kind = 'cores' AND resource <> 'slots';

-- The time for which a job that is going has been suspended, where its record or a listing tells.
CREATE MACRO stated_pause(attributes) AS try_cast(regexp_extract(attributes, '"suspended_seconds": ?"?(\d+)', 1) AS BIGINT);

CREATE MACRO size_class(cores) AS CASE
    WHEN cores <= 2 THEN cores::VARCHAR
    ELSE (2 ** (ceil(log2(cores)) - 1) + 1)::BIGINT || '-' || (2 ** ceil(log2(cores)))::BIGINT
END;

-- What a claim to `cores` gets of `supply`, where it and the claims before it add up to `running_total`.
CREATE MACRO dealt(supply, cores, running_total) AS greatest(0, least(cores, supply - (running_total - cores)));

-- What a job asks for. A record's category also tells who asked (-u, -U, -P), and a listing's does not.
CREATE MACRO request_of(category) AS nullif(trim(regexp_replace(' ' || category, ' -[uUP] \S+', '', 'g')), '');

-- What stands for the category where no source gives one.
CREATE MACRO outline_of(queue, cores) AS nullif(concat_ws(', ', queue, cores || if(cores = 1, ' core', ' cores')), '');
