"""What is firing, and what each channel has been told. It is a file in the store with a lock of its own, so
that a slow channel holds up no commit."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from serfboard.errors import StoreError
from serfboard.files import open_private, replacing
from serfboard.periods import HOUR
from serfboard.reports.scheduled.journal import REFUSALS

ALERTS = "alerts.json"
FLAPPING_WITHIN, FLAPPING_CALM = 6 * HOUR, HOUR
"""What returns so soon after its end must then stay away for so long before it has ended again."""
LONGEST_PAUSE, LONGEST_TRYING = HOUR, 72 * HOUR


class Notice(BaseModel):
    kind: str
    cluster: str | None
    subject: str | None
    title: str
    detail: str
    link: str
    lasted: int = 0
    """By the logs."""
    leads: tuple[str, ...] = ()
    """The addresses of those whose project it is about."""


class Finding(BaseModel):
    notice: Notice
    since: int
    firing: bool = False
    gone: int | None = None
    """Since when it has not been found."""
    flaps: bool = False


class Watch(BaseModel):
    """One alert's findings, by their keys."""

    findings: dict[str, Finding] = Field(default_factory=dict)
    ended: dict[str, int] = Field(default_factory=dict)

    @property
    def firing(self) -> dict[str, Notice]:
        return {key: finding.notice for key, finding in self.findings.items() if finding.firing}

    def advance(self, found: Mapping[str, Notice], now: int, after: int) -> None:
        """A finding begins when it has lasted `after`, and ends when it has been gone as long."""
        self.ended = {key: at for key, at in self.ended.items() if abs(now - at) < FLAPPING_WITHIN}
        for key, notice in found.items():
            finding = self.findings.setdefault(key, Finding(notice=notice, since=now, flaps=key in self.ended))
            finding.notice, finding.gone, finding.since = notice, None, min(finding.since, now)
            finding.firing |= max(now - finding.since, notice.lasted) >= after
        for key in self.findings.keys() - found.keys():
            finding = self.findings[key]
            finding.gone = min(finding.gone or now, now)
            if not finding.firing:
                del self.findings[key]
            elif now - finding.gone >= max(after, FLAPPING_CALM if finding.flaps else 0):
                del self.findings[key]
                self.ended[key] = now


class Channel(BaseModel):
    alert: str
    label: str
    """Never with a secret."""
    told: dict[str, Notice] = Field(default_factory=dict)
    messages: int = 0
    error: str | None = None
    failing_since: int | None = None
    tried: int = 0
    attempts: int = 0
    """Of the message in hand. With an error and none, it was given up."""
    refusals: int = 0

    def has_paused(self, now: int) -> bool:
        return not self.attempts or abs(now - self.tried) >= min(30 * 2 ** min(self.attempts - 1, 10), LONGEST_PAUSE)

    def delivered(self, firing: dict[str, Notice]) -> None:
        self.told, self.messages, self.attempts, self.refusals = firing, self.messages + 1, 0, 0
        self.error = self.failing_since = None

    def failed(self, error: str, firing: dict[str, Notice], now: int, *, permanent: bool) -> None:
        since = self.failing_since if self.attempts and self.failing_since else now
        self.attempts, self.refusals, self.tried = self.attempts + 1, self.refusals + permanent, now
        if self.refusals >= REFUSALS or now - since > LONGEST_TRYING:
            self.delivered(firing)
        self.error, self.failing_since = error, since


class State(BaseModel):
    watches: dict[str, Watch] = Field(default_factory=dict)
    channels: dict[str, Channel] = Field(default_factory=dict)


def read_state(store: Path) -> State:
    path = store / ALERTS
    try:
        return State.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return State()
    except OSError as error:
        raise StoreError(f"{path}: cannot be read ({error.strerror}); check its permissions") from None
    except ValidationError:
        raise StoreError(f"{path}: is damaged; delete it, and what is firing is sent once more") from None


def write_state(store: Path, state: State) -> None:
    if state != read_state(store):
        with replacing(store / ALERTS, private=True) as temporary:
            temporary.write_text(state.model_dump_json(), encoding="utf-8")


@contextmanager
def turn_to_send(store: Path) -> Iterator[None]:
    """`serve` and cron take turns."""
    try:
        with open(store / "alerts.lock", "a", opener=open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise StoreError(
            f"{store}: cannot note the alerts ({error.strerror}); check its permissions and space"
        ) from None
