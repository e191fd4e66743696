"""Decides which records describe one attempt, and makes one row of them. Nothing that reads the store does so again.

The result follows from the set of a job's records, and not from their order of arrival:

1. `jobs` finds the records that name one job, in whatever form of its id and on whatever cluster.
2. `zones` puts those that were read in two time zones on one clock.
3. `attempts` parts a job's records by their times.
4. `ends` tells an end that was corrected from one that `sacct -T` has cut.
5. `rows` picks the best record of each attempt, and completes it from the others.

`serfboard.store.records` looks the records up, and stores what has changed.
"""
