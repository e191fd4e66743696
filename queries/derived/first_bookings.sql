-- The `cycle` in which each host first stands in a plan.
CREATE TABLE derived.first_bookings AS
SELECT cluster, host, min(first) AS cycle FROM derived.bookings WHERE start IS NOT NULL GROUP BY ALL;
