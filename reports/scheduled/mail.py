"""Sends reports and alerts by SMTP."""

import os
import smtplib
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from email.message import EmailMessage
from email.utils import formataddr, formatdate, parseaddr

from serfboard.errors import SerfboardError
from serfboard.reports.phrases import one_line
from serfboard.reports.scheduled.files import media_type
from serfboard.settings.reports import NO_MAIL_SERVER, MailSettings
from serfboard.text import decode_text


class DeliveryError(SerfboardError):
    """A message did not go out. If that is `permanent`, the other side has said that it never will."""

    def __init__(self, message: str, *, permanent: bool = False) -> None:
        super().__init__(message)
        self.permanent = permanent


def text_message(subject: str, text: str, now: int) -> EmailMessage:
    """It has no sender or recipient yet."""
    message = EmailMessage()
    # The library would decode "=?...?=" in a name, and what comes out of that can be a line break.
    message["Subject"] = one_line(subject).replace("=?", "= ?")
    message["Date"] = formatdate(now)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text, cte="quoted-printable")
    return message


def build_message(body: Mapping[str, bytes], attachments: Mapping[str, bytes], now: int) -> EmailMessage:
    """From what `files.mail_body` made."""
    message = text_message(body["subject"].decode(), body["text"].decode(), now)
    html = EmailMessage()
    html.set_content(body["html"].decode(), subtype="html", cte="quoted-printable")
    for name, picture in body.items():
        if name.endswith(".png"):
            html.add_related(picture, "image", "png", cid=f"<{name}@serfboard>", disposition="inline")
    message.make_alternative()
    message.attach(html)
    for name, content in attachments.items():
        kind, _, charset = media_type(name).partition("; charset=")
        params = {"charset": charset} if charset else {}
        message.add_attachment(content, *kind.split("/"), filename=name, params=params)
    return message


class Mailer:
    """Once the server cannot be reached, further messages fail at once instead of each waiting for it."""

    def __init__(self, settings: MailSettings | None) -> None:
        self._settings = settings
        self._unreachable: str | None = None

    def send(self, message: EmailMessage, address: str, identity: str) -> None:
        """The same `identity` gives the same Message-ID, by which a mail reader can drop a second copy."""
        if self._settings is None:
            raise DeliveryError(NO_MAIL_SERVER)
        name, sender = parseaddr(self._settings.sender)
        headers = {"From": formataddr((name, sender)), "To": address}
        for header, value in (headers | {"Message-ID": f"<{identity}@{sender.rpartition('@')[2]}>"}).items():
            del message[header]
            message[header] = value
        server = self._connect(self._settings)
        try:
            server.send_message(message, sender, [address])
        except OSError as error:
            cause = _cause(error)
            raise DeliveryError(
                f"{_place(self._settings)} did not take the mail to {address}: {cause}", permanent=cause.startswith("5")
            ) from None
        finally:
            # The mail is accepted or refused by now, and a failure to say goodbye must not have it sent again.
            with suppress(OSError):
                server.quit()
            server.close()

    def _connect(self, settings: MailSettings) -> smtplib.SMTP:
        if self._unreachable:
            raise DeliveryError(self._unreachable)
        password = _password(settings)
        server: smtplib.SMTP | None = None
        try:
            context = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise DeliveryError(
                f"{settings.ca_file}: cannot read the certificates ({error}); check mail.ca_file"
            ) from None
        try:
            # Left to itself, smtplib asks the DNS for this machine's name, which can take minutes to fail.
            where = (settings.host, settings.port, socket.gethostname())
            if settings.encryption == "tls":
                server = smtplib.SMTP_SSL(*where, timeout=settings.timeout, context=context)
            else:
                server = smtplib.SMTP(*where, timeout=settings.timeout)
            if settings.encryption == "starttls":
                server.starttls(context=context)
            if settings.username:
                server.login(settings.username, password)
        except (OSError, UnicodeError) as error:
            if server:
                server.close()
            self._unreachable = f"cannot send through {_place(settings)}: {_cause(error)}; {_cure(error)}"
            raise DeliveryError(self._unreachable) from None
        return server


def _password(settings: MailSettings) -> str:
    if settings.password_file:
        try:
            return decode_text(settings.password_file.read_bytes()).strip("\n")
        except OSError as error:
            raise DeliveryError(
                f"{settings.password_file}: cannot read the password ({error.strerror}); check mail.password_file"
            ) from None
    if settings.username and settings.password_env not in os.environ:
        raise DeliveryError(f"no password for {settings.username}; set {settings.password_env}, or mail.password_file")
    return os.environ.get(settings.password_env, "")


def _place(settings: MailSettings) -> str:
    return f"{settings.host}:{settings.port}"


def _cause(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException):
        answer = error.smtp_error
        return one_line(f"{error.smtp_code} {answer if isinstance(answer, str) else answer.decode(errors='replace')}")
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    if isinstance(error, UnicodeError):  # its own text would quote a letter of the password
        return "the host, the username and the password must be ASCII"
    return getattr(error, "strerror", None) or str(error).rstrip(".")


def _cure(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "check mail.host, or name the site's own authority in mail.ca_file"
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return "check mail.username and its password"
    return "check the server, and host, port and security under [mail]"
