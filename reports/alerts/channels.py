"""Where alerts go: by mail, and through Apprise to chats and webhooks."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from serfboard.errors import SettingsError
from serfboard.reports.alerts.state import Notice
from serfboard.reports.phrases import one_line
from serfboard.reports.scheduled.mail import DeliveryError, Mailer, text_message
from serfboard.settings.alerts import AlertSettings
from serfboard.text import decode_text

_MOST_NAMED = 20
_TIMEOUT = 20
_LOOKALIKES = str.maketrans("@<>*`[]~|#&", "＠‹›∗'()∼¦＃＆")


@dataclass(frozen=True)
class Message:
    began: Sequence[Notice]
    ended: Sequence[Notice] = ()

    def words(self, written: Callable[[str], str]) -> tuple[str, str]:
        """The subject and the body. All but the links goes through `written`."""
        parts = []
        for heading, notices in (("", self.began), ("Over: ", self.ended)):
            for one in notices[:_MOST_NAMED]:
                lines = [heading + one.title] if heading else [one.title, one.detail]
                parts.append("\n".join([*map(written, filter(None, lines)), one.link]))
            if more := notices[_MOST_NAMED:]:
                parts.append(
                    written(f"{heading}{len(more):,} more: {', '.join(one.subject or one.kind for one in more[:200])}")
                )
        first = self.began[0].title if self.began else f"Over: {self.ended[0].title}"
        others = len(self.began) + len(self.ended) - 1
        return written(first + (f", and {others:,} more" if others else "")), "\n\n".join(parts) + "\n"


@dataclass(frozen=True)
class Target:
    id: str
    label: str
    send: Callable[[Message, str, int], None]
    """Is also given an identity for the message, and the time."""


def targets_of(alert: AlertSettings, mailer: Mailer) -> Iterator[Target]:
    yield from (mail_target(address, mailer) for address in alert.to)
    places = {f"notify[{number}]": url.get_secret_value() for number, url in enumerate(alert.notify, 1)}
    if path := alert.notify_file:
        try:
            lines = decode_text(path.read_bytes()).splitlines()
        except OSError as error:
            raise SettingsError(f"{path}: cannot be read ({error.strerror}); check notify_file") from None
        places |= {f"{path.name}, line {number}": text for number, text in enumerate(lines, 1)}
    for place, text in places.items():
        if (url := text.strip()) and not url.startswith("#"):
            label = f"{scheme[1]} at {place}" if (scheme := re.match(r"([a-z]{2,12})://", url)) else place
            yield Target(hashlib.sha256(url.encode()).hexdigest()[:16], label, partial(_notify, url))


def mail_target(address: str, mailer: Mailer) -> Target:
    def send(message: Message, identity: str, now: int) -> None:
        subject, body = message.words(one_line)
        mailer.send(text_message(f"[serfboard] {subject}", body, now), address, identity)

    return Target(address, address, send)


def inert(text: str) -> str:
    """No chat finds a mention, a link or markup in this. Each has its own escapes, so marks give way to lookalikes."""
    text = re.sub(r"(?<![^\W_])_|_(?![^\W_])", "ˍ", one_line(text).translate(_LOOKALIKES))
    return text.replace("://", ":∕∕").replace("www.", "www․")


def _notify(url: str, message: Message, identity: str, now: int) -> None:
    import apprise

    logging.getLogger("apprise").propagate = False  # its lines can quote the address
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="serfboard", app_desc="serfboard"))
    if not sender.add(url):
        raise DeliveryError("Apprise does not know this address; check it against Apprise's manual", permanent=True)
    subject, body = message.words(inert)
    kind = apprise.NotifyType.WARNING if message.began else apprise.NotifyType.SUCCESS
    if not (result := sender.notify(body, subject, kind, apprise.NotifyFormat.TEXT, timeout=_TIMEOUT)):
        said = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        if not said:
            raise DeliveryError("it cannot be reached, or gave no answer; check the address and the network")
        refused = said[1].startswith("4") and said[1] not in ("408", "425", "429")
        raise DeliveryError(f"it answered with status {said[1]}; check the address", permanent=refused)
