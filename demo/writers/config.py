"""The cell's configuration, as `qconf` and `qhost` print it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from serfboard.demo import site
from serfboard.demo.scheduler import Node
from serfboard.demo.simulation import Simulation
from serfboard.demo.writers.text import write_lines

# Name, shortcut, type, relation, consumable, default and urgency. GPUs and licenses are counted per job, not per slot.
COMPLEXES = (
    ("arch", "a", "STRING", "==", "NO", "NONE", 0),
    ("gpu", "gpu", "INT", "<=", "JOB", "0", 0),
    ("gpu_type", "gt", "STRING", "==", "NO", "NONE", 0),
    ("h_rt", "h_rt", "TIME", "<=", "NO", "0:0:0", 0),
    ("h_vmem", "h_vmem", "MEMORY", "<=", "YES", "2G", 0),
    ("hostname", "h", "HOST", "==", "NO", "NONE", 0),
    ("license", "lic", "INT", "<=", "JOB", "0", 0),
    ("mem_total", "mt", "MEMORY", "<=", "NO", "0", 0),
    ("num_proc", "p", "INT", "==", "NO", "0", 0),
    ("qname", "q", "STRING", "==", "NO", "NONE", 0),
    ("slots", "s", "INT", "<=", "YES", "1", 1000),
)
ALLOCATION_RULES = {"smp": "$pe_slots", "mpi": str(site.MPI_SLOTS_PER_HOST), "fill": "$fill_up"}


def write_config(folder: Path, simulation: Simulation) -> None:
    nodes = sorted(simulation.scheduler.nodes.values(), key=lambda node: node.host.name)
    files: dict[str, Iterable[str]] = {
        "sstree": _share_tree(),
        "ssconf": _scheduler_settings(),
        "sc": _complexes(),
        "qhost": _qhost(nodes),
        "se-global": _execution_host("global", f"license={site.LICENSES}", "NONE", 0),
    }
    for node in nodes:
        files[f"se-{node.host.name}"] = _node(node)
    for number, queue in enumerate(site.QUEUES, 1):
        files[f"sq-{queue.name}"] = _queue(queue, 10 * number)
        hosts = " ".join(sorted(host.name for host in queue.hosts))
        files[f"shgrp-{queue.host_group[1:]}"] = _pairs(0, group_name=queue.host_group, hostlist=hosts)
    for name, rule in ALLOCATION_RULES.items():
        files[f"sp-{name}"] = _parallel_environment(name, rule)
    for project in site.PROJECTS:
        files[f"sprj-{project.name}"] = _pairs(0, name=project.name, oticket=0, fshare=0, acl="NONE", xacl="NONE")
        entries = ",".join(user.name for user in site.members(project))
        files[f"su-{project.department}"] = _pairs(
            7, name=project.department, type="DEPT", fshare=0, oticket=0, entries=entries
        )
    for name, lines in files.items():
        write_lines(folder / f"{name}.txt", lines)
        # These files hold no date, so a reader goes by when they were saved.
        os.utime(folder / f"{name}.txt", (simulation.now, simulation.now))


def _pairs(width: int, /, **values: object) -> list[str]:
    return [f"{key:{width or 1}} {value}" for key, value in values.items()]


def _all(value: str, keys: str) -> dict[str, str]:
    return dict.fromkeys(keys.split(), value)


def _clock(seconds: int) -> str:
    return f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"


def _share_tree() -> Iterator[str]:
    nodes: list[tuple[str, int, list[int]]] = [("Root", 1, [])]
    for project in site.PROJECTS:
        users = site.members(project)
        nodes[0][2].append(len(nodes))
        nodes.append((project.name, project.shares, [len(nodes) + 1 + index for index in range(len(users))]))
        nodes += [(user.name, user.shares, []) for user in users]
    for number, (name, shares, children) in enumerate(nodes):
        yield from (f"id={number}", f"name={name}", "type=0", f"shares={shares}")
        yield f"childnodes={','.join(map(str, children)) or 'NONE'}"


def _scheduler_settings() -> list[str]:
    return _pairs(
        33,
        algorithm="default",
        schedule_interval=_clock(site.SCHEDULE_INTERVAL),
        maxujobs=0,
        queue_sort_method="seqno",
        job_load_adjustments="NONE",
        load_adjustment_decay_time="0:7:30",
        load_formula="np_load_avg",
        schedd_job_info="false",
        flush_submit_sec=0,
        flush_finish_sec=0,
        params="MONITOR=1",
        reprioritize_interval="0:0:0",
        halftime=site.HALFTIME_HOURS,
        usage_weight_list="cpu=1.000000,mem=0.000000,io=0.000000",
        compensation_factor=f"{site.COMPENSATION_FACTOR:.6f}",
        **_all("0.250000", "weight_user weight_project weight_department weight_job"),
        weight_tickets_functional=0,
        weight_tickets_share=site.SHARE_TICKETS,
        **_all("TRUE", "share_override_tickets share_functional_shares"),
        max_functional_jobs_to_schedule=200,
        report_pjob_tickets="TRUE",
        max_pending_tasks_per_job=50,
        halflife_decay_list="none",
        policy_hierarchy="OFS",
        weight_ticket="0.500000",
        weight_waiting_time="2.963000",
        weight_deadline="3600000.000000",
        weight_urgency="0.500000",
        weight_priority="10.000000",
        max_reservation=site.MAX_RESERVATION,
        default_duration=_clock(site.DEFAULT_DURATION),
    )


def _complexes() -> Iterator[str]:
    row = "{:19} {:10} {:9} {:5} {:11} {:10} {:8} {}".format
    header = row("#name", "shortcut", "type", "relop", "requestable", "consumable", "default", "urgency ")
    yield from (header, "#" + "-" * (len(header) - 1))
    for name, shortcut, kind, relation, consumable, default, urgency in COMPLEXES:
        yield row(name, shortcut, kind, relation, "YES", consumable, default, urgency)
    yield "# >#< starts a comment but comments are not saved across edits --------"


def _node(node: Node) -> list[str]:
    host = node.host
    consumables = f"slots={host.slots},h_vmem={host.memory_gib}G"
    consumables += f",gpu={host.gpus},gpu_type={host.gpu_type}" if host.gpus else ""
    loads = (
        f"arch=lx-amd64,num_proc={host.slots},mem_total={host.memory_gib * 1024:.6f}M,"
        f"m_socket=2,m_core={host.slots},m_thread={host.slots}"
    )
    if not node.outages:
        loads += f",load_avg={node.load:.6f},np_load_avg={node.load / host.slots:.6f}"
    return _execution_host(host.name, consumables, loads, host.slots)


def _execution_host(name: str, consumables: str, loads: str, processors: int) -> list[str]:
    return _pairs(
        21,
        hostname=name,
        load_scaling="NONE",
        complex_values=consumables,
        load_values=loads,
        processors=processors,
        **_all("NONE", "user_lists xuser_lists projects xprojects usage_scaling"),
        report_variables="slots,h_vmem,gpu,license" if name == "global" else "NONE",
    )


def _queue(queue: site.Queue, sequence_number: int) -> list[str]:
    usual = min(host.slots for host in queue.hosts)
    larger = "".join(f",[{host.name}={host.slots}]" for host in queue.hosts if host.slots != usual)
    limits = ("rt", "cpu", "fsize", "data", "stack", "core", "rss", "vmem")
    return _pairs(
        21,
        qname=queue.name,
        hostlist=queue.host_group,
        seq_no=sequence_number,
        **_all("NONE", "load_thresholds suspend_thresholds"),
        nsuspend=1,
        suspend_interval="00:05:00",
        priority=0,
        min_cpu_interval="00:05:00",
        processors="UNDEFINED",
        qtype="BATCH INTERACTIVE",
        ckpt_list="NONE",
        pe_list=f"{queue.parallel_environment} fill",
        rerun="TRUE",
        slots=f"{usual}{larger}",
        tmpdir="/tmp",
        shell="/bin/sh",
        prolog="/opt/site/prolog",
        epilog="NONE",
        shell_start_mode="posix_compliant",
        **_all("NONE", "starter_method suspend_method resume_method terminate_method"),
        notify="00:00:60",
        **_all("NONE", "owner_list user_lists xuser_lists subordinate_list complex_values projects xprojects calendar"),
        initial_state="default",
        **{f"{kind}_{limit}": "INFINITY" for limit in limits for kind in "sh"},
    )


def _parallel_environment(name: str, rule: str) -> list[str]:
    return _pairs(
        18,
        pe_name=name,
        slots=9999,
        **_all("NONE", "user_lists xuser_lists start_proc_args stop_proc_args"),
        allocation_rule=rule,
        **_all("TRUE", "control_slaves job_is_first_task"),
        urgency_slots="min",
        accounting_summary="FALSE" if name == "mpi" else "TRUE",
        qsort_args="NONE",
    )


def _qhost(nodes: list[Node]) -> Iterator[str]:
    row = "{:23} {:12} {:>4} {:>4} {:>4} {:>4} {:>5} {:>7} {:>7} {:>7} {:>7}".format
    header = row("HOSTNAME", "ARCH", "NCPU", "NSOC", "NCOR", "NTHR", "LOAD", "MEMTOT", "MEMUSE", "SWAPTO", "SWAPUS")
    yield from (header, "-" * len(header), row("global", *"-" * 10))
    for node in nodes:
        host = node.host
        used_gib = 2 + sum(attempt.used_gib / len(attempt.hosts) for attempt in node.attempts)
        load, used, swapped = ("-", "-", "-") if node.outages else (f"{node.load:.2f}", f"{used_gib:.1f}G", "0.0")
        total = f"{host.memory_gib:.1f}G"
        yield row(host.name, "lx-amd64", host.slots, 2, host.slots, host.slots, load, total, used, "0.0", swapped)
