"""Made-up plans. Times are seconds after T."""

from tests.support import loaded_store, write

T = 1_768_464_000
HOUR = 3600


def job(number, state, start, end, cores=8, host="n01"):
    return f"{number}:1:{state}:{T + start}:{end - start}:Q:all.q@{host}:slots:{cores}.000000\n"


def run(number, start, end, **place):
    return job(number, "RUNNING", start, end, **place)


def reserve(number, start, seconds=HOUR, **place):
    return job(number, "RESERVING", start, start + seconds, **place)


def cycle(time, *lines):
    """A short job on a host of its own dates the cycle."""
    return "".join(["::::::::\n", *lines, job(10**6 + time, "STARTING", time, time + 1, 1, "clock")])


def sizes(hosts="n[01-02]", cores=8):
    return f'[[capacity]]\nhosts = "{hosts}"\ncores = {cores}\n'


def planned_store(folder, *cycles, beside=()):
    schedule = write(folder / "schedule", *cycles, "::::::::\n")
    return loaded_store(folder, schedule, *beside, settings=sizes() + "from = 2020-01-01\n")
