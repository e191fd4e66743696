"""Sends what has begun or ended. `alert due` does so once, and `serve` four times a minute."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from serfboard.errors import SettingsError, UsageError, unknown_name
from serfboard.reports.alerts.channels import Message, Target, mail_target, targets_of
from serfboard.reports.alerts.notices import base_url, notices
from serfboard.reports.alerts.state import Channel, Notice, State, Watch, read_state, turn_to_send, write_state
from serfboard.reports.repeating import repeat
from serfboard.reports.scheduled.mail import DeliveryError, Mailer
from serfboard.store import Snapshot, Store
from serfboard.words import counted

LOOK_SECONDS = 15
_LEADS = "project leads"


@dataclass
class Round:
    sent: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def send_due(
    store: Store, clock: Callable[[], float] = time.time, url: str | None = None, *, pausing: bool = False
) -> Round:
    """A channel's message is the difference between what is firing and what it has been told. With `pausing`, one that
    failed is left alone for a while, twice as long after each attempt."""
    done, mailer = Round(), Mailer(store.settings.mail)
    with turn_to_send(store.folder):
        state, now = _advanced(store.snapshot(), int(clock()), url), int(clock())
        audiences = dict(_audiences(store, state, mailer, done))
        if not done.problems:
            state.channels = {key: channel for key, channel in state.channels.items() if key in audiences}
        write_state(store.folder, state)
        for key, (alert, target, firing) in audiences.items():
            channel = state.channels.setdefault(key, Channel(alert=alert, label=target.label))
            began = [notice for name, notice in firing.items() if name not in channel.told]
            budgets = {notice.link for notice in firing.values() if notice.kind == "budget"}
            ended = [one for name, one in channel.told.items() if name not in firing and one.link not in budgets]
            if not (began or ended):
                channel.attempts = 0
            elif channel.has_paused(now) or not pausing:
                # Should this process end before it has noted the mail, the second copy is known for one.
                identity = _digest(key, channel.messages, *firing, *(one.title for one in began))
                try:
                    target.send(Message(began, ended), identity, now)
                    channel.delivered(firing)
                    done.sent.append(f"{alert}: told {target.label} of {counted(len(began) + len(ended), 'change')}")
                except DeliveryError as error:
                    channel.failed(str(error), firing, now, permanent=error.permanent)
                    done.problems.append(problem_of(channel))
            elif channel.error:
                done.problems.append(problem_of(channel))
            write_state(store.folder, state)
    return done


def keep_alerting(store: Store, stop: threading.Event, url: str) -> None:
    repeat("alerts", lambda: send_due(store, url=url, pausing=True).problems, stop, LOOK_SECONDS)


def send_trial(store: Store, name: str) -> Round:
    alerts = {alert.name: alert for alert in store.settings.alert}
    if name not in alerts:
        raise UsageError(unknown_name("alert", name, alerts) if alerts else "no [[alert]] is in the settings; add one")
    title, link, done = f"A trial of the alert {name}", base_url(store.settings), Round()
    trial = Notice(kind="trial", cluster=None, subject=None, title=title, detail="Nothing is wrong.", link=link)
    if not (targets := list(targets_of(alerts[name], Mailer(store.settings.mail)))):
        raise UsageError(f'the alert "{name}" goes nowhere; give it `to`, `notify` or `notify_file`')
    for target in targets:
        try:
            target.send(Message([trial]), _digest(target.id, time.time()), int(time.time()))
            done.sent.append(f"{name}: sent a trial to {target.label}")
        except DeliveryError as error:
            done.problems.append(f"{name}: {target.label}: {error}")
    return done


def alert_list(snapshot: Snapshot, now: int) -> pl.DataFrame:
    """A finding is `pending` until it has lasted long enough, and `ending` while it is gone but not yet over."""
    rows = [
        (name, "ending" if one.gone else "firing" if one.firing else "pending", one.since * 10**6, *about)
        for name, watch in _advanced(snapshot, now, None, unchecked="source").watches.items()
        for one in watch.findings.values()
        for about in [one.notice.model_dump(include={"kind", "cluster", "subject", "title"}).values()]
    ]
    texts = dict.fromkeys(("alert", "state", "since", "kind", "cluster", "subject", "finding"), pl.String())
    return pl.DataFrame(rows, texts | {"since": pl.Int64()}, orient="row").cast({"since": pl.Datetime("us", "UTC")})


def problem_of(channel: Channel) -> str:
    outlook = "it will be tried again" if channel.attempts else "that message was given up"
    return f"{channel.alert}: {channel.label}: {channel.error}; {outlook}"


def _advanced(snapshot: Snapshot, now: int, url: str | None, unchecked: str | None = None) -> State:
    """Findings of the `unchecked` kind stay as they were: only a process that reads a source knows that it fails."""
    state, alerts = read_state(snapshot.folder), snapshot.settings.alert
    found = notices(snapshot, url) if alerts else {}
    state.watches = {alert.name: state.watches.get(alert.name, Watch()) for alert in alerts}
    for alert in alerts:
        before = state.watches[alert.name].findings.items()
        own = {key: one.notice for key, one in before if one.notice.kind == unchecked and not one.gone}
        own |= {key: notice for key, notice in found.items() if notice.kind in alert.kinds}
        state.watches[alert.name].advance(own, now, alert.after)
    return state


def _audiences(
    store: Store, state: State, mailer: Mailer, done: Round
) -> Iterator[tuple[str, tuple[str, Target, dict[str, Notice]]]]:
    """Each channel by its key, with its alert, and what is firing for it."""
    of_leads: dict[str, dict[str, Notice]] = {
        one.label: {} for one in state.channels.values() if one.alert == _LEADS and (one.told or one.attempts)
    }
    for alert in store.settings.alert:
        firing = state.watches[alert.name].firing
        try:
            for target in targets_of(alert, mailer):
                yield _digest(alert.name, target.id), (alert.name, target, firing)
        except SettingsError as error:
            done.problems.append(f"{alert.name}: {error}")
        for key, notice in firing.items() if alert.leads and store.settings.mail else ():
            for address in set(notice.leads) - set(alert.to):
                of_leads.setdefault(address, {})[key] = notice
    for address, firing in of_leads.items():
        yield _digest(_LEADS, address), (_LEADS, mail_target(address, mailer), firing)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]
