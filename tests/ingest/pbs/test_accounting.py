import json

import pytest

from serfboard.ingest.formats import recognize
from tests.ingest.pbs.logs import HOUR, T0, end_line, ended, line, start_line, started
from tests.ingest.reading import read, rejects, rows
from tests.support import CASES, expected, ingest, loaded_store, new_store, one, outside_sample, view, write

PLACES = {
    "exec_host=a/0+a/1+b/0": (["a", "b"], [2, 1], 0),
    "exec_host=a/1-3,17-22+b/0": (["a", "b"], [9, 1], 0),
    "exec_host=a/0*8+b/34": (["a", "b"], [8, 1], 0),
    "exec_host=a/0*0+b/0*8 exec_vnode=(a[0]:ncpus=24:ngpus=2+a[1]:ncpus=24)+(b:mem=1kb:ncpus=8)": (
        ["a", "b"],
        [48, 8],
        2,
    ),
    "exec_host=a/0-15+h7/0 Resource_List.ncpus=1 Resource_List.nodes=2:ppn=8:gpus=1:fast+h7": (["a", "h7"], [16, 1], 2),
    "exec_host=a/0-1 Resource_Request_2.0=-L tasks=1:lprocs=1:gpus=2 -L tasks=1:gpus=1": (["a"], [2], 3),
}
EXITS = [
    *((pro, code, 60, outcome) for pro in (True, False) for code, outcome in ((0, "completed"), (137, "failed"))),
    *((True, code, 60, outcome) for code, outcome in ((-10, "failed"), (-11, "requeued"), (-29, "timeout"))),
    *((True, code, 60, outcome) for code, outcome in ((-27, "out_of_memory"), (-20, "node_failure"))),
    *((False, code, 60, outcome) for code, outcome in ((-10, "out_of_memory"), (-11, "timeout"), (-12, "timeout"))),
    (False, 271, 60, "canceled"),
    (False, 271, 10 * HOUR + 5, "timeout"),
    (True, 10009, 60, "canceled"),
]


def test_cores_and_gpus_are_read_from_every_form_of_placement():
    batch = read("".join(end_line(f"{job}.head", place=place) for job, place in enumerate(PLACES)))
    assert rows(batch, "runs", "hosts", "host_cores", "gpus") == list(PLACES.values())
    assert rows(batch, "runs", "cores") == [(sum(cores),) for _, cores, _ in PLACES.values()]


def test_exit_codes_are_read_by_dialect():
    batch = read("".join(end_line(pro=pro, code=code, wall=wall) for pro, code, wall, _ in EXITS))
    assert rows(batch, "runs", "exit_code", "outcome") == [(code, outcome) for _, code, _, outcome in EXITS]


def test_durations_and_sizes_follow_the_reference():
    batch = read(
        end_line(wall="10:00", limit="120:00:00", more="Resource_List.mem=2GB resources_used.mem=3kw", pro=True)
        + end_line(wall="90.5", more="Resource_List.pmem=100 resources_used.mem=3kw")
    )
    assert rows(batch, "runs", "wall_seconds", "time_limit_seconds", "memory_bytes", "max_memory_bytes") == [
        (600, 120 * HOUR, 2 * 2**30, 3 * 1024 * 8),
        (90.5, 10 * HOUR, 2 * 100, 3 * 1024 * 4),
    ]


def test_an_end_is_no_proof_of_a_run_and_an_array_parent_is_no_job():
    batch = read(
        line(T0, "E", "1.head", ended(0, T0, wall=0))
        + line(T0 + 9, "E", "2.head", f"{started(place='')} end={T0 + 9} Exit_status=-3")
        + "".join(end_line(job) for job in ("3[].head", "3[4].head", "5-6.head", "7"))
    )
    assert rows(batch, "runs", "job_id", "task_id", "started", "outcome") == [
        ("1", None, None, "not_started"),
        ("2", None, None, "not_started"),
        ("3", "4", T0, "completed"),
        ("5", "6", T0, "completed"),
        ("7", None, T0, "completed"),
    ]


@pytest.mark.parametrize(
    ("account", "meant", "flagged"),
    [
        ('"Dept; of x=y user=birch"', "Dept; of x=y user=birch", False),
        ("Dept of Tides", "Dept of Tides", False),
        ("tides resources_used.walltime=0 exec_host=n09/0 start=0", "tides", True),
        ('"tides" Resource_List.a=\'', "tides", False),
    ],
)
def test_an_account_cannot_change_the_bill(account, meant, flagged):
    batch = read(end_line(account=account, more="Resource_List.b=c'"))
    assert rows(batch, "runs", "user", "account", "cores", "wall_seconds") == [("alder", meant, 2, HOUR)]
    assert bool(rejects(batch)) == flagged


def test_an_account_that_is_written_last_cannot_either():
    message = ended().replace("account=tides ", "") + " account=tides resources_used.walltime=0"
    assert rows(read(line(T0 + HOUR, "E", "1.head", message)), "runs", "wall_seconds") == [(HOUR,)]


def test_attributes_are_kept_and_environments_are_not():
    secret = "Variable_List=TOKEN=hunter2"
    batch = read(
        end_line(pro=True, more=f"""depend=afterok:9.head Resource_List.note='a "b" \\c' {secret}""")
        + line(T0, "a", "1.head", f"Priority=5 {secret}")
        + end_line(start=T0, wall="soon", more=secret)
    )
    assert json.loads(*rows(batch, "runs", "attributes")[0]) == {
        "depend": "afterok:9.head",
        "Resource_List.note": 'a "b" \\c',
    }
    assert rows(batch, "events", "event", "detail") == [("altered", '{"Priority":"5"}')]
    assert rejects(batch) == {3: 'resources_used.walltime is "soon", not a duration'}
    assert "hunter2" not in str([batch.frame(table).rows() for table in batch.tables])


def test_bad_lines_are_rejected_and_the_rest_loads():
    good = end_line()
    batch = read(good + good[:140] + "\nrubbish\n" + end_line(place="exec_host=a/x") + line(T0, "X", "1.head"))
    assert [reason.split()[-1] for _, reason in sorted(rejects(batch).items())] == [
        "cut?",
        "HH:MM:SS;TYPE;ID;MESSAGE",
        "hosts",
        "record",
    ]
    assert rows(batch, "runs", "line") == [(1,)]


@pytest.mark.parametrize(
    ("span", "walltime", "counted"),
    [
        *((200_000, "55:33:20"[:length], None) for length in range(1, 8)),
        *((2000, "00:33:20"[:length], None) for length in range(2, 8)),
        (200_000, "55:33:20", 200_000),
        (200_000, "150000", 150_000),  # seconds, of a job that was suspended
        (2000, "0", 0),
    ],
)
def test_a_walltime_that_was_cut_is_rejected_even_with_a_line_end(span, walltime, counted):
    message = f"{started()} end={T0 + span} Exit_status=0 resources_used.walltime={walltime}"
    batch = read(line(T0 + span, "E", "1.head", message))
    assert rows(batch, "runs", "wall_seconds") == ([] if counted is None else [(counted,)])
    assert rejects(batch) == ({1: "may be half written"} if counted is None else {})


def test_every_other_record_is_an_event_at_the_servers_offset():
    east = 2 * HOUR
    messages = {"Q": "queue=workq", "D": "requestor=ada@login", "A": "Job deleted as result of dependency"}
    messages |= {"M": "destination=q@far", **dict.fromkeys("CTPpzrR", "")}
    batch = read(
        "".join(line(T0, kind, "1.head", message, east) for kind, message in messages.items())
        + line(T0, "L", "license", "floating license hour:0 day:0", east)
        + line(T0, "Q", "00007f1cc4d728c0", "queue=workq", east)
        + line(T0 + HOUR, "E", "2.head", ended(), east)
    )
    assert (rejects(batch), batch.ignored) == ({}, 2)
    assert set(rows(batch, "events", "time")) == {(T0,)}
    assert [event for (event,) in rows(batch, "events", "event")] == [
        *("pending", "canceled", "canceled", "deleted", "checkpointed", "sent", "provisioning", "provisioned"),
        *("suspended", "resumed", "restart"),
    ]
    assert rows(batch, "events", "actor", line=2) == [("ada",)]


def test_a_stamp_after_the_clocks_go_back_follows_the_zone():
    before, after = 1761436800, 1761447600  # 02:00 summer time and 04:00 winter time, 26 October 2025
    log = line(before, "S", "1.head", started(before), 2 * HOUR) + line(after, "R", "1.head", "", HOUR)
    assert rows(read(log, "Europe/Berlin"), "events", "time") == [(before,), (after,)]


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    """One user for each course that a job can take, over two day files."""
    folder = tmp_path_factory.mktemp("pbs")
    narrow, wide = "exec_host=n01/0*2 exec_vnode=(n01:ncpus=2)", "exec_host=n01/0*2+n02/0*6"
    doubled = end_line("4.head", user="doubled")
    first = [
        start_line("1.head", user="torque"),
        line(T0 + HOUR, "R", "1.head"),
        *(start_line("2.head", T0 + 30 * n, user="storm") for n in range(4)),
        end_line("3.head", kind="R", user="pro", pro=True, code=-11),
        doubled,
        doubled.replace("queue=workq ", ""),
        end_line("5.head", kind="R", user="checkpoint", pro=True, code=-12),
        end_line("6.head", kind="u", user="released", pro=True, place=wide),
        end_line("7.head", user="suspended", wall=600),
        start_line("8.head", user="running"),
        start_line("9.head", user="lost", limit="01:00:00"),
        end_line("10.head", user="rerunusage", code=1),
        line(T0 + HOUR, "R", "10.head"),
        end_line("11.head", user="wrapped"),
        line(T0, "Q", "12.head", "queue=workq"),
        line(T0 + 2 * HOUR, "D", "12.head", "requestor=ada@login"),
    ]
    late = {"start": T0 + 2 * HOUR, "end": T0 + 4 * HOUR}
    second = [
        start_line("1.head", T0 + 2 * HOUR, user="torque"),
        end_line("1.head", user="torque", **late),
        end_line("2.head", T0 + 90, T0 + 190, user="storm"),
        end_line("3.head", user="pro", pro=True, **late),
        end_line("5.head", user="checkpoint", pro=True, wall=3 * HOUR, **late),
        end_line("6.head", end=T0 + 4 * HOUR, kind="e", user="released", pro=True, place=narrow, wall=3 * HOUR),
        end_line("6.head", end=T0 + 4 * HOUR, user="released", pro=True, place=wide),
        end_line("10.head", user="rerunusage", **late),
        end_line("11.head", user="wrapped", **late).replace(f"ctime={T0 - 600}", f"ctime={T0 + 2 * HOUR}"),
    ]
    return loaded_store(folder, write(folder / "b", *second), write(folder / "a", *first))


def test_each_attempt_counts_once_and_each_job_once(histories):
    figures = ("jobs", "runs", "core_seconds", "estimated_core_seconds")
    usage = {row["user"]: tuple(row[name] for name in figures) for row in view(histories, "usage", by="user")}
    assert usage == {
        "torque": (1, 2, 2 * 2 * HOUR, 2 * HOUR),
        "storm": (1, 4, 2 * 100, 2 * 90),
        "pro": (1, 2, 2 * 3 * HOUR, 0),
        "doubled": (1, 1, 2 * HOUR, 0),
        "checkpoint": (1, 2, 2 * 3 * HOUR, 0),
        "released": (1, 2, 8 * HOUR + 2 * 3 * HOUR, 0),
        "suspended": (1, 1, 2 * 600, 0),
        "running": (0, 0, 0, 2 * 4 * HOUR),
        "lost": (0, 0, 0, 2 * HOUR),
        "rerunusage": (1, 2, 2 * 3 * HOUR, 0),
        "wrapped": (2, 2, 2 * 3 * HOUR, 0),
    }


def test_a_start_with_no_end_is_running_only_within_its_limit(histories):
    runs = {run["user"]: run for run in view(histories, "runs")}
    assert (runs["running"]["outcome"], runs["lost"]["outcome"]) == (None, "unknown")


def test_of_two_end_records_the_fuller_holds(histories):
    assert one(histories, "runs", where=["user=doubled"])["queue"] == "workq"


def test_jobs_wait_until_they_start_or_are_deleted(histories):
    def waiting(moment):
        return {row["job_id"] for row in view(histories, "waiting", by="job_id", at=str(moment))}

    assert waiting(T0 + 1800) == {"12"}
    assert {"1", "12"} <= waiting(T0 + HOUR + 1800)
    assert "12" not in waiting(T0 + 3 * HOUR)


def test_a_half_written_line_is_not_billed(tmp_path):
    store, whole = new_store(tmp_path), end_line(end=T0 + 12345)
    ingest(store, write(tmp_path / "log", end_line("2.head"), whole[:-3]))
    assert one(store, "usage")["core_seconds"] == 2 * HOUR
    assert ingest(store, write(tmp_path / "log", end_line("2.head"), whole)).counts.rejected == 0
    assert one(store, "usage")["core_seconds"] == 2 * HOUR + 2 * 12345


def test_a_forged_user_is_flagged_and_the_real_one_billed():
    case = "forged-key-in-an-account"
    batch = read((CASES / case / "20250310").read_text())
    hours = {user: cores * wall / HOUR for user, cores, wall in rows(batch, "runs", "user", "cores", "wall_seconds")}
    assert (hours, list(rejects(batch))) == (expected(case)["core_hours_by_user"], expected(case)["flagged_lines"])


def test_a_rerun_that_is_logged_twice_counts_once(tmp_path):
    store, want = new_store(tmp_path), expected("rerun-logged-twice")
    (loaded,) = ingest(store, CASES / "rerun-logged-twice/20250310").files
    usage = one(store, "usage")
    assert (usage["jobs"], usage["runs"], loaded.known_runs) == (
        want["jobs"],
        want["attempts"],
        want["duplicates_ignored"],
    )
    # Its records state no usage, so their time is an estimate.
    assert (usage["core_seconds"], usage["estimated_core_seconds"]) == (0, want["core_hours"] * HOUR)


def test_reservations_last_from_confirmation_to_their_end_or_deletion(tmp_path):
    def span(start, nodes):
        return f"start={start} end={start + HOUR} nodes={nodes}"

    day, pair = 24 * HOUR, "(n01:ncpus=4)+(n02[0]:ncpus=1+n02[1]:ncpus=1)"
    log = [
        line(T0 - 900, "U", "R1.head", "requestor=ada@login"),
        line(T0 - 899, "Y", "R1.head", f"requestor=Scheduler@head {span(T0 + day, '(n03:ncpus=4)')}"),
        line(T0 - 800, "Y", "R1.head", f"requestor=Scheduler@head {span(T0, pair)}"),
        end_line(place="exec_host=n01/0*4", pro=True, more="resvID=R1.head", end=T0 + 600),
        line(T0 + 1800, "k", "R1.head", "requestor=ada@login"),
        *(line(at, "B", "S2.head", f"owner=bo@login name=class {span(at, '(n03:ncpus=4)')}") for at in (T0, T0 + day)),
        line(T0 + day + HOUR, "K", "S2.head", "requestor=pbs_server@head"),
    ]
    store = loaded_store(tmp_path, write(tmp_path / "log", *log))
    columns = ("reservation_id", "user", "start", "host", "cores", "released")
    assert sorted(tuple(row[name] for name in columns) for row in view(store, "advance_reservations")) == [
        ("R1", "ada", T0, "n01", 4, T0 + 1800),
        ("R1", "ada", T0, "n02", 2, T0 + 1800),
        ("S2", "bo", T0, "n03", 4, T0 + day + HOUR),
        ("S2", "bo", T0 + day, "n03", 4, T0 + day + HOUR),
    ]
    assert (one(store, "runs")["reservation_id"], one(store, "usage")["core_seconds"]) == ("R1", 4 * 600)


def published(name):
    return json.loads(outside_sample(f"pbs/expected/{name}.json").read_text())


def test_the_torque_month_equals_pbsacct_for_each_user(tmp_path):
    store, want = new_store(tmp_path), published("torque5-month")
    assert ingest(store, outside_sample("pbs/accounting/torque5-month")).counts.rejected == 0
    total = one(store, "usage")
    assert (total["core_seconds"], total["cpu_seconds"]) == (6_144_013_747, want["total"]["cpu_seconds"])
    assert total["not_started"] == want["total"]["jobs"] - want["total"]["jobs_placed"]
    by_user = {row["user"]: (row["jobs"], row["core_seconds"]) for row in view(store, "usage", by="user")}
    assert {user: by_user[user] for user in want["per_user"]} == {
        user: (figures["jobs_placed"], figures["core_seconds_walltime"]) for user, figures in want["per_user"].items()
    }


@pytest.mark.parametrize(
    "name", ["pbspro-rerun", "torque-and-pbspro-mixed", "torque6-numa", "pbspro-2005", "edge-lines"]
)
def test_other_sites_records_give_their_published_totals(name):
    text = outside_sample(f"pbs/accounting/{name}.log").read_text()
    batch = read(text)
    assert (recognize(text.encode()).name, rejects(batch)) == ("pbs-accounting", {})
    total = sum(cores * (wall or 0) for cores, wall in rows(batch, "runs", "cores", "wall_seconds"))
    assert total == published(name)["total"]["core_seconds_walltime"]


def test_a_start_is_an_event_and_stays_a_run_if_its_end_is_unreadable():
    batch = read(start_line("1.head") + start_line("2.head") + end_line("1.head") + end_line("2.head", wall="long"))
    assert rows(batch, "events", "line", "job_id", "time", "host") == [(1, "1", T0, "n01"), (2, "2", T0, "n01")]
    assert (rows(batch, "runs", "job_id", "ended"), list(rejects(batch))) == ([("1", T0 + HOUR), ("2", None)], [4])


def test_torques_energy_qos_and_gpu_type_are_columns():
    message = "user=ana queue=q ctime=1700000000 start=1700000000 exec_host=n1/0 Resource_List.qos=high "
    message += "Resource_List.nodes=1:gpus=1:gpu_type=k80 end=1700000060 Exit_status=0 resources_used.walltime=00:01:00"
    batch = read(
        "".join(f"11/14/2023 22:14:20;E;{job}.s;{message} resources_used.energy_used={job - 1}\n" for job in (1, 901))
    )
    assert rows(batch, "runs", "qos", "gpu_type", "energy_joules") == [("high", "k80", None), ("high", "k80", 900)]


def test_a_copy_that_was_cut_anywhere_changes_nothing_beside_the_whole_one(tmp_path):
    whole = [start_line(), end_line(wall=3000)]
    cuts = [text[:length] + "\n" for text in whole for length in range(1, len(text) - 1)]
    usage = one(loaded_store(tmp_path, write(tmp_path / "log", *whole, *cuts)), "usage")
    assert (usage["runs"], usage["core_seconds"], usage["estimated_core_seconds"]) == (1, 2 * 3000, 0)


def test_a_phase_and_a_rerun_of_one_start_both_count_from_two_files(tmp_path):
    phase = line(T0 + 600, "u", "1.head", f"{started(pro=True)} resources_used.walltime=00:10:00")
    rerun = end_line(kind="R", pro=True, code=-11, wall=3000, place="exec_host=n01/0")
    store = loaded_store(tmp_path, write(tmp_path / "a", phase), write(tmp_path / "b", rerun))
    assert one(store, "usage")["core_seconds"] == 2 * 600 + 3000


def test_a_running_job_that_released_a_node_at_once_is_estimated_on_the_rest(tmp_path):
    wide = start_line(pro=True, place="exec_host=n01/0*2+n02/0*2")
    rest = line(T0 + 10, "c", "1.head", started(pro=True, place="exec_host=n01/0*2"))
    store = loaded_store(tmp_path, write(tmp_path / "log", wide, rest, end_line("2.head")))
    assert one(store, "runs", where=["job_id=1"])["cores"] == 2
