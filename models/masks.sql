-- Who is looking is told to each cursor. A variable that is not set reads as NULL, which allows nothing.
CREATE MACRO is_own(login, project) AS
    login = getvariable('viewer')::VARCHAR OR list_contains(getvariable('viewer_leads')::VARCHAR[], project::VARCHAR);

-- For text that queries join on: equal values stay equal, and tell nothing else.
CREATE MACRO anonymous(name) AS '#' || left(md5('{salt}' || name), 10);

-- Slurm and Maui call a reservation by a name that someone chose.
CREATE MACRO anonymous_reservation(id) AS if(regexp_full_match(id, '{numbered}'), id, anonymous(id));
