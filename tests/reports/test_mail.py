"""Mail, against a real server."""

import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from serfboard.errors import SettingsError
from serfboard.reports.scheduled.mail import DeliveryError, Mailer, build_message
from serfboard.settings.reports import MailSettings
from tests.support import new_store

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data is deprecated", "ignore:Requiring AUTH")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    ca, path = trustme.CA(), tmp_path_factory.mktemp("ca") / "ca.pem"
    ca.cert_pem.write_to_path(path)
    return ca, path


def secure(post, ca, security, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert(name).configure_cert(context)

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=(login.login, login.password) == (b"hpc", b"open sesame"), handled=False)

    wrapped = {"ssl_context": context, "auth_require_tls": False}
    upgraded = {"tls_context": context, "require_starttls": True}
    post.start(authenticator=check, auth_required=True, **(wrapped if security == "tls" else upgraded))


def send(post, subject="Usage", attachments=None, **more):
    message = build_message({"subject": subject.encode(), "text": b"t", "html": b"<p>h"}, attachments or {}, 0)
    Mailer(MailSettings(host="127.0.0.1", port=post.port, sender="hpc@example.org", **more)).send(
        message, "a@b.org", "1"
    )


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_password_comes_from_a_file_or_the_environment(post, authority, tmp_path, monkeypatch, security):
    secure(post, authority[0], security)
    options = {"security": security, "ca_file": authority[1], "username": "hpc"}
    (tmp_path / "password").write_bytes(b"open sesame\r\n")
    send(post, **options, password_file=tmp_path / "password")
    with pytest.raises(DeliveryError, match="set MY_PASSWORD"):
        send(post, **options, password_env="MY_PASSWORD")
    monkeypatch.setenv("MY_PASSWORD", "open sesame")
    send(post, **options, password_env="MY_PASSWORD")
    monkeypatch.setenv("MY_PASSWORD", "guess")
    with pytest.raises(DeliveryError, match=r"535.*check mail\.username") as refusal:
        send(post, **options, password_env="MY_PASSWORD")
    assert "guess" not in str(refusal.value)
    assert post.recipients == ["a@b.org"] * 2


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize(("name", "trusted"), [("127.0.0.1", False), ("other.example.org", True)])
def test_a_certificate_from_a_stranger_or_for_another_host_is_refused(post, authority, security, name, trusted):
    secure(post, authority[0], security, name)
    with pytest.raises(DeliveryError, match="certificate is not trusted"):
        send(post, security=security, ca_file=authority[1] if trusted else None)
    assert not post.received


def test_mail_does_not_go_unencrypted_when_the_server_offers_no_starttls(post):
    with pytest.raises(DeliveryError, match="STARTTLS"):
        send(post.start(), security="starttls")
    assert not post.received


def test_a_server_elsewhere_gets_encryption_by_default(tmp_path):
    remote = {"host": "mail.example.org", "sender": "a@b.org"}
    assert [MailSettings(**remote, port=port).encryption for port in (25, 587, 465)] == ["starttls", "starttls", "tls"]
    with pytest.raises(SettingsError, match="unencrypted"):
        new_store(tmp_path, '[mail]\nhost = "mail.example.org"\nsender = "a@b.org"\nusername = "a"\nsecurity = "none"')


def test_a_refusal_is_quoted(post):
    post.start().refuses_content = True
    with pytest.raises(DeliveryError, match=r"did not take the mail to a@b\.org: 552 Too large"):
        send(post)


@pytest.mark.parametrize(
    ("subject", "received"),
    [
        ("Физика, marées", "Физика, marées"),
        ("x\r\nBcc: eve@b.org", "x  Bcc: eve@b.org"),
        ("x\u2028y\x85z", "x y z"),
        ("=?utf-8?q?x=0ABcc=3A_eve?=", "= ?utf-8?q?x=0ABcc=3A_eve?="),
    ],
)
def test_a_name_stays_text_in_headers(post, subject, received):
    send(post.start(), subject, {"marées.csv": "é\r\n".encode()})
    ((recipients, message),) = post.received
    assert (recipients, message["Subject"], message["Bcc"]) == (["a@b.org"], received, None)
    (attachment,) = message.iter_attachments()
    assert (attachment.get_filename(), attachment.get_payload(decode=True)) == ("marées.csv", "é\r\n".encode())
