"""What `qconf` prints, which is also the form of a cell's `sched_configuration` and `configuration`.

Scripts, mail addresses and daemons' parameters can hold secrets, so only the settings named here are kept.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.gridengine.hosts import Size, add_sizes
from serfboard.ingest.readers.gridengine.listings import seconds_in
from serfboard.ingest.readers.gridengine.qconf_objects import Object, is_qconf, items, pairs, read_objects
from serfboard.ingest.readers.gridengine.sharetree import add_share_tree
from serfboard.ingest.readers.gridengine.values import MEASURED_SIZES, gpu_resources, memory_resources, resource_kinds
from serfboard.periods import FOREVER, HOUR

_KEPT = {
    "scheduler": re.compile(
        r"params|schedule_interval|maxujobs|max_\w+|default_duration|schedd_job_info|flush_\w+_sec|queue_sort_method"
        r"|halftime|halflife_decay_list|usage_weight_list|compensation_factor|policy_hierarchy|weight_\w+"
    ),
    "cluster": re.compile(r"reporting_params|load_report_time|reschedule_unknown|enforce_\w+|max_\w+|finished_jobs"),
    "queue": re.compile(r"hostlist|seq_no|qtype|pe_list|slots|rerun|[hs]_rt|subordinate_list|calendar"),
    "pe": re.compile(r"slots|allocation_rule|control_slaves|job_is_first_task|accounting_summary"),
    "project": re.compile(r"oticket|fshare|acl|xacl"),
    "user": re.compile(r"oticket|fshare|default_project"),
    "userset": re.compile(r"type|oticket|fshare|entries"),
    "quota": re.compile(r"enabled|limit"),
}
_LISTS = ("acl", "xacl", "entries", "hostlist", "pe_list")
_MEASURES = {"cpu": "cpu", "mem": "memory", "io": "io", "wallclock": "wall"}
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]*)?")
_OVERRIDE = re.compile(r"\[\s*([^\s=\[\]]+)\s*=([^\[\]]*)\]")
_DEFAULT, _OF_GROUP, _OF_HOST = range(3)


@dataclass
class _Reading:
    batch: Batch
    context: Context
    sizes: list[Size] = field(default_factory=list)
    members: list[dict[str, object]] = field(default_factory=list)
    configuration: list[dict[str, object]] = field(default_factory=list)

    def put(self, line: int, kind: str, of: str, name: str, value: object) -> None:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        row = {"line": line, "time": self.context.as_of, "kind": kind, "object": of, "name": name, "value": text}
        self.configuration.append(row)

    def keep(self, kind: str, of: str, source: Object) -> None:
        for name, (line, value) in source.settings.items():
            if _KEPT[kind].fullmatch(name):
                self.put(line, kind, of, name, " ".join(items(value)) if name in _LISTS else value)

    def number(self, source: Object, name: str) -> float | None:
        if _NUMBER.fullmatch(source[name]):
            return float(source[name])
        if name in source.settings:
            source.reject(self.batch, name, f'{name} is "{source[name][:40]}", not a number')
        return None


def _scheduler(reading: _Reading, settings: Object) -> None:
    line = settings.line
    reading.keep("scheduler", "", settings)
    if interval := seconds_in(settings["schedule_interval"]):
        reading.put(line, "scheduler", "", "interval_seconds", interval)
    elif "schedule_interval" in settings.settings:
        settings.reject(reading.batch, "schedule_interval", "schedule_interval is not a length of time, like 0:0:15")
    if (tickets := reading.number(settings, "weight_tickets_share")) is not None:
        reading.put(line, "fairshare", "", "enforced", tickets > 0)
    if (hours := reading.number(settings, "halftime")) is not None:
        reading.put(line, "fairshare", "", "half_life_seconds", round(hours * HOUR))
        minutes = pairs(settings["halflife_decay_list"].replace(":", ","))
        for theirs, ours in _MEASURES.items():
            # In the list, 0 means no decay, and -1 that usage is forgotten at once.
            own = minutes.get(theirs, "")
            seconds = float(own) * 60 if _NUMBER.fullmatch(own) else 1 if own.startswith("-") else hours * HOUR
            reading.put(line, "fairshare", ours, "half_life_seconds", round(seconds))
    weights = pairs(settings["usage_weight_list"])
    if not all(map(_NUMBER.fullmatch, weights.values())):
        settings.reject(reading.batch, "usage_weight_list", "usage_weight_list is not a list like cpu=1,mem=0,io=0")
    elif weights:
        for name, weight in (dict.fromkeys(_MEASURES, "0") | weights).items():
            reading.put(line, "fairshare", _MEASURES.get(name, name), "weight", float(weight))


def _cluster(reading: _Reading, settings: Object) -> None:
    host = "" if settings["conf_name"] == "global" else settings["conf_name"]
    reading.keep("cluster", host, settings)
    if not host and "execd_params" in settings.settings:
        flags = pairs(settings["execd_params"].lower())
        shares, accounting = (flags.get(f"{of}_reserved_usage") in ("", "true", "1") for of in ("sharetree", "acct"))
        reading.put(settings.line, "fairshare", "", "charge", "allocated" if shares else "used")
        reading.put(settings.line, "cluster", "", "acct_reserved_usage", accounting)


def _host(reading: _Reading, host: Object) -> None:
    name = host["hostname"]
    if name in ("global", "template", ""):
        return
    for setting, facts in (("complex_values", resource_kinds(reading.context)), ("load_values", MEASURED_SIZES)):
        for resource, value in pairs(host[setting]).items():
            if resource in facts:
                reading.sizes.append(Size(host.settings[setting].number, name, None, facts[resource], resource, value))
    if "num_proc" not in pairs(host["load_values"]) and host["processors"] not in ("", "0"):
        line, processors = host.settings["processors"]
        reading.sizes.append(Size(line, name, None, "processors", "processors", processors))


def _queue(reading: _Reading, queue: Object) -> None:
    name, kinds = queue["qname"], resource_kinds(reading.context)
    reading.keep("queue", name, queue)
    if "h_rt" in queue.settings:
        limits = [seconds_in(value.strip(" ,")) for _, value, _ in _by_host(queue, "h_rt")]
        longest = max(limit or FOREVER for limit in limits) if limits else FOREVER
        reading.put(queue.settings["h_rt"].number, "queue", name, "longest_seconds", longest)
    for setting in queue.settings.keys() & {"slots", "complex_values"}:
        for host, value, rank in _by_host(queue, setting):
            amounts = {"slots": value.strip(" ,")} if setting == "slots" else pairs(value)
            for resource in amounts.keys() & kinds:
                line = queue.settings[setting].number
                reading.sizes.append(Size(line, host, name, kinds[resource], resource, amounts[resource], rank))


def _by_host(queue: Object, setting: str) -> Iterator[tuple[str, str, int]]:
    """From `8,[@big=64],[n01=4]`: a host's own value beats its group's, and that the default."""
    default = _OVERRIDE.sub("", queue[setting])
    yield from ((host, default, _DEFAULT) for host in items(queue["hostlist"]))
    for host, value in _OVERRIDE.findall(queue[setting]):
        yield host, value, _OF_GROUP if host.startswith("@") else _OF_HOST


def _host_group(reading: _Reading, group: Object) -> None:
    row = {"line": group.line, "time": reading.context.as_of, "name": group["group_name"]}
    reading.members += [{**row, "member": member} for member in items(group["hostlist"])]


def _parallel_environment(reading: _Reading, pe: Object) -> None:
    reading.keep("pe", pe["pe_name"], pe)
    if pe["allocation_rule"]:
        reading.put(pe.line, "pe", pe["pe_name"], "single_host", pe["allocation_rule"] == "$pe_slots")


def _named(reading: _Reading, named: Object) -> None:
    signs = {"acl": "project", "default_project": "user", "entries": "userset", "limit": "quota"}
    if kind := next((kind for sign, kind in signs.items() if sign in named.settings), None):
        reading.keep(kind, named["name"], named)
    else:
        named.reject(reading.batch, "name", "is no whole project, user, list of users or quota; was it cut short?")


def _consumption(resource: Object) -> str:
    """Y for each slot, J for each job, H for each of its hosts, or N for none."""
    return resource["consumable"][:1] or "N"


def _complexes(reading: _Reading, complexes: list[Object]) -> None:
    by_name = {one["name"]: one for one in complexes}
    for kind, names in (("gpus", gpu_resources(reading.context)), ("memory", memory_resources(reading.context))):
        defined = [by_name[name] for name in names if name in by_name]
        consumable = [one for one in defined if _consumption(one) != "N"]
        for chosen in (consumable or defined)[:1]:
            # A memory limit is multiplied by the slots even where it is no consumable.
            per = {"Y": "core", "H": "host", "N": "core" if kind == "memory" else "job"}.get(
                _consumption(chosen), "job"
            )
            reading.put(chosen.line, "resource", kind, "name", chosen["name"])
            reading.put(chosen.line, "resource", kind, "per", per)
    for one in complexes:
        if _consumption(one) != "N":
            reading.put(one.line, "complex", one["name"], "consumable", one["consumable"])


_READERS: dict[str, Callable[[_Reading, Object], None]] = {
    "scheduler": _scheduler,
    "cluster": _cluster,
    "host": _host,
    "queue": _queue,
    "host_group": _host_group,
    "pe": _parallel_environment,
    "named": _named,
}


def read_qconf(chunk: Chunk) -> Batch:
    batch = Batch()
    objects, reading = read_objects(batch, chunk), _Reading(batch, chunk.context)
    for one in objects:
        if one.kind in _READERS:
            _READERS[one.kind](reading, one)
    _complexes(reading, [one for one in objects if one.kind == "complex"])
    add_share_tree(batch, [one for one in objects if one.kind == "node"], chunk.context.as_of)
    add_sizes(batch, chunk, reading.sizes)
    batch.add("host_groups", reading.members)
    batch.add("configuration", reading.configuration)
    return batch


FORMAT = Format("gridengine-qconf", "the output of Grid Engine's qconf", is_qconf, read_qconf, settled=None)
