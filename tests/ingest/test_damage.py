"""Any bytes give rows or rejects: never a crash, and the cursor always reaches the end."""

import json
import random
import re
import signal

import pytest

from serfboard.ingest.parsing.escapes import without_half_characters
from tests.ingest.samples import SAMPLES, reads_to_its_end, steps_of

NUMBERS = [b"0", b"-1", b"1.5", b"2147483648", b"9" * 10, b"9" * 19, b"9" * 400, b"9" * 5000, b"1e308", b"NaN"]
WORDS = [b"", b"null", b"[]", b"{}", b'"', b"\\ud800", b"\n", b" ", b"|", b":", b"\xff", "٣".encode(), "²".encode()]
DEEP = 20_000


def damaged(data, chance):
    """Each line has an even chance, so that one reading tries many faults."""

    def damage(line):
        places = list(re.finditer(chance.choice([rb"\d+", rb"[\w.]+"]), line[0]))
        if not places or chance.random() < 0.5:
            return line[0]
        place = chance.choice(places)
        return line[0][: place.start()] + chance.choice(NUMBERS + WORDS) + line[0][place.end() :]

    return re.sub(rb".+", damage, data)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_bytes_are_read_to_their_end(name):
    chance, sample = random.Random(name), SAMPLES[name]
    assert reads_to_its_end(sample + b"".join(damaged(sample, chance) for _ in range(12)), name)
    assert reads_to_its_end(damaged(sample, chance)[: chance.randrange(len(sample))] + chance.randbytes(200), name)


@pytest.mark.parametrize("hosts", [b"n[1-99999999]", b"r[1-9999]n[1-9999]"])
def test_a_vast_host_list_is_rejected_without_being_spelled_out(hosts):
    (step,) = steps_of(SAMPLES["slurm-sinfo"].replace(b"cn001", hosts))
    assert step.settled.frame("rejects")["reason"].to_list() == [f'"{hosts.decode()}" is not a host list']


@pytest.mark.parametrize("name", [name for name, data in SAMPLES.items() if data[:1] in b"{<"])
def test_deep_nesting_is_read_to_its_end(name):
    if SAMPLES[name].startswith(b"<"):
        data = SAMPLES[name].replace(b"</", b"<a>" * DEEP + b"</a>" * DEEP + b"</", 1)
    else:
        data = re.sub(
            rb'("(?:user|owner|name|state|queue)": ?)"\w+"', rb"\1" + b"[" * DEEP + b"]" * DEEP, SAMPLES[name]
        )
    assert data != SAMPLES[name]
    assert reads_to_its_end(data, name)


def test_a_number_too_large_for_its_column_rejects_only_its_line():
    line = "ReservationName={} StartTime=2026-10-25T01:00:00 EndTime=2026-10-25T02:00:00 Nodes=n1 TRES=cpu={}\n"
    (step,) = steps_of((line.format("fits", 8) + line.format("vast", 2**31)).encode())
    assert step.settled.frame("advance_reservations")["name"].drop_nulls().to_list() == ["fits"]
    assert step.settled.frame("rejects")["line"].to_list() == [2]


@pytest.mark.parametrize("name", [name for name, data in SAMPLES.items() if data.startswith(b"{")])
def test_any_value_in_json_is_read_or_rejected(name):
    halved = re.sub(rb'(: ?"[^"\\]*)"', rb'\1\\ud800"', SAMPLES[name])
    vast = (re.sub(rb"(?<=:)( ?)\d+", rb"\g<1>" + number, SAMPLES[name]) for number in (b"1e400", b"9" * 400))
    assert all(reads_to_its_end(data, name) for data in (halved, *vast))


def test_half_a_character_is_replaced_and_a_whole_one_is_kept():
    written = r'["\ud800", "\uD83D\uDE00", "\\ud800", "\\\udc00"]'
    assert json.loads(without_half_characters(written)) == ["\ufffd", "😀", "\\ud800", "\\\ufffd"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("gridengine-qrstat.xml", rb'slots="\d+"', b'slots="2147483648"'),
        ("pbs-rstat", rb"reserve_start = .*", b"reserve_start = " + b"9" * 30),
        ("pbs-nodes.xml", rb"<Node>.*</Node>", b"<Node><name>a</name></Node><Node><name>b</name></Node>"),
        ("maui-fs", rb"(?m)^(\w.*) \S+$", rb"\1 much"),
        ("slurm-squeue", rb"(?m)^40\|40", b"4.0E+01|4.0E+01"),
        ("slurm-sacct", rb"(?m)^1\|1", b"1.0E+00|1.0E+00"),
    ],
)
def test_what_cannot_be_held_is_rejected(name, old, new):
    data = re.sub(old, new, SAMPLES[name])
    assert reads_to_its_end(data, name)
    assert steps_of(data)[-1].source.counts.rejected


def test_a_resource_whose_consumption_is_none_is_no_consumable():
    rows = steps_of(b"gpu gpu INT <= YES NONE 0 0\n", "gridengine-qconf")[-1].settled.frame("configuration")
    assert rows.select("kind", "name", "value").rows() == [("resource", "name", "gpu"), ("resource", "per", "job")]


@pytest.mark.parametrize(
    ("name", "after", "filler"),
    [
        ("gridengine-qconf.tree", b"childnodes=", b"("),
        ("maui-nodes", b"004 ", b"a"),
        ("slurm-config", b"= ", b" "),
        ("loadleveler-llstatus", b"= ", b" "),
    ],
)
def test_a_long_run_of_one_character_is_not_scanned_from_each_of_its_places(name, after, filler):
    """One pass takes milliseconds, and one from each place would be 125,000 million steps."""
    assert after in SAMPLES[name]
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("still scanning after 10 s of processor time"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    try:
        assert reads_to_its_end(SAMPLES[name].replace(after, after + b"x" + filler * 500_000 + b" x", 1), name)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
