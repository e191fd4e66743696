"""The scheduler's settings and calendars in `sched_priv`: `sched_config`, `holidays` and `dedicated_time`."""

import re
from datetime import datetime

from serfboard.ingest.parsing.durations import seconds_of
from serfboard.ingest.parsing.listings import mark_all_reservations_listed
from serfboard.ingest.parsing.settings_files import add_settings, amount, statements
from serfboard.ingest.parsing.stamps import local_seconds
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.pbs.shares import add_measure

# Torque's own file leaves some colons out.
_SETTING = re.compile(r"""(\w+)\s*:?\s*("[^"]*"|\S+)(?:\s+(\w+))?""")
_KNOWN = re.compile(
    r"^[ \t]*(round_robin|by_queue|fair_share|strict_ordering|strict_fifo|help_starving_jobs|max_starve|half_life"
    r"|unknown_shares|fairshare_(?:usage_res|entity|decay_time|decay_factor)|dedicated_prefix)\s*:",
    re.MULTILINE,
)
_ENTITIES = {"euser": "user", "egroup": "group", "Account_Name": "account", "queue": "queue", "project": "project"}
_TRUE = ("true", "yes", "on", "1")
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOURS = re.compile(r"(weekday|[a-z]{3,6}day)\s+(all|none|\d{3,4})\s+(all|none|\d{3,4})(?:\s.*)?")
_MOMENT = r"(\d\d?)/(\d\d?)/(\d{4}|\d\d)\s+(\d\d?):(\d\d)"
_DEDICATED = re.compile(rf"^[ \t]*{_MOMENT}\s+{_MOMENT}[ \t]*(?:#.*)?$", re.MULTILINE)
_MINUTES = 24 * 60


def read_config(chunk: Chunk) -> Batch:
    batch, time = Batch(), chunk.context.as_of
    values: dict[str, object] = {"enforced": "false", "step_seconds": 86400, "step_factor": 0.5, "entity": "user"}
    measure, starve, helps = "cput", None, True
    for line, text in statements(batch, chunk, "*"):
        setting = _SETTING.match(text)
        name, value = (setting[1], setting[2].strip('"')) if setting else ("", "")
        with batch.rejecting(line, text, f"in {name}, "):
            match name:
                case "fair_share" if value.lower() in _TRUE:  # for prime time, the rest, or both
                    values["enforced"] = "true"
                case "fairshare_decay_time" | "half_life":
                    values["step_seconds"] = max(int(seconds_of(value)), 60)
                case "fairshare_decay_factor":
                    values["step_factor"] = amount(value, 1)
                case "unknown_shares":
                    values[name] = amount(value)
                case "fairshare_entity":
                    values["entity"] = _ENTITIES.get(value, "group:user")
                case "fairshare_usage_res":
                    measure = value
                case "max_starve":
                    starve = int(seconds_of(value))
                case "help_starving_jobs":
                    helps = value.lower() in _TRUE
                case _:
                    batch.ignored += 1
    add_settings(batch, time, "fairshare", values)
    add_measure(batch, time, measure)
    add_settings(batch, time, "scheduler", {"max_starve_seconds": starve if helps else None})
    return batch


def _prime_minutes(prime: str, non_prime: str) -> tuple[int, int]:
    if prime == "all" or non_prime == "none":
        return 0, _MINUTES
    if prime == "none" or non_prime == "all":
        return 0, 0
    if any(int(text) > 2400 or int(text) % 100 > 59 for text in (prime, non_prime)):
        raise ValueError("its times are not HHMM")
    begins, ends = (int(text) // 100 * 60 + int(text) % 100 for text in (prime, non_prime))
    return begins, ends


def read_holidays(chunk: Chunk) -> Batch:
    """Stores under the year each weekday's prime minutes, by its number from Monday, and the holidays."""
    batch, year, holidays = Batch(), 0, []
    hours: dict[str, tuple[int, int]] = {}
    for line, text in statements(batch, chunk, "*"):
        first, *rest = text.lower().split()
        with batch.rejecting(line, text):
            if first == "year" and rest and re.fullmatch(r"[0-9]{4}", rest[0]):
                year = int(rest[0])
            elif (day := _HOURS.fullmatch(text.lower())) and day[1] in ("weekday", *_DAYS):
                hours[day[1]] = _prime_minutes(day[2], day[3])
            elif re.fullmatch(r"[0-9]{1,3}", first) and 1 <= int(first) <= 366:
                holidays.append(str(int(first)))
            elif first.startswith("holidayfile_version"):
                batch.ignored += 1
            else:
                raise ValueError("is neither the YEAR, a day's hours nor a day of the year")
    if not year:
        hours, holidays = {}, []
        batch.notes.append("this holidays file has no YEAR, so as in PBS, all time is prime")
    usual = [
        hours.get(name) or (number < 5 and hours.get("weekday")) or (0, _MINUTES) for number, name in enumerate(_DAYS)
    ]
    days = {str(number): f"{begins} {ends}" for number, (begins, ends) in enumerate(usual)}
    add_settings(batch, chunk.context.as_of, "prime", days | {"holidays": " ".join(dict.fromkeys(holidays))}, str(year))
    return batch


def _local(month: str, day: str, year: str, hour: str, minute: str) -> datetime:
    try:
        whole_year = int(year) + (2000 if len(year) == 2 else 0)
        return datetime(whole_year, int(month), int(day), int(hour), int(minute))  # noqa: DTZ001
    except ValueError:
        raise ValueError(f"{month}/{day}/{year} {hour}:{minute} is not a time") from None


def read_dedicated(chunk: Chunk) -> Batch:
    batch, zone, time = Batch(), chunk.context.zone, chunk.context.as_of
    rows: list[dict[str, object]] = []
    mark_all_reservations_listed(batch, chunk, time)
    for line, text in statements(batch, chunk, "*"):
        with batch.rejecting(line, text):
            if not (span := _DEDICATED.fullmatch(text)):
                raise ValueError("is not MM/DD/YYYY HH:MM MM/DD/YYYY HH:MM")
            start, end = (local_seconds(_local(*parts), zone) for parts in (span.groups()[:5], span.groups()[5:]))
            if end <= start:
                raise ValueError("ends before it begins")
            row = {"line": line, "reservation_id": "dedicated", "name": "Dedicated time", "host": "@all", "time": time}
            rows.append(row | {"submitted": min(start, time), "occurrence": start, "start": start, "end": end})
    batch.add("advance_reservations", rows)
    return batch


def _is_holidays(head: str) -> bool:
    return bool(
        re.search(
            r"(?im)^[ \t]*(?:weekday|monday|saturday)[ \t]+(?:\d{3,4}|all|none)[ \t]+(?:\d{3,4}|all|none)\b", head
        )
    )


CONFIG = Format(
    "pbs-sched-config", "PBS's sched_config file", lambda head: bool(_KNOWN.search(head)), read_config, settled=None
)
HOLIDAYS = Format("pbs-holidays", "PBS's holidays file", _is_holidays, read_holidays, settled=None)
DEDICATED = Format(
    "pbs-dedicated-time",
    "PBS's dedicated_time file",
    lambda head: bool(_DEDICATED.search(head)),
    read_dedicated,
    settled=None,
    zoned=True,
)
