import base64
import shutil

import pytest

from rotwatch.alerts import channel_setup, lifecycle
from rotwatch.alerts.deliveries import deliver_due, send_test
from rotwatch.alerts.models import Delivery
from tests.support.alerts import (
    add_channel,
    allow_private,
    mail_settings,
    mails,
    raise_alert,
    self_signed,
    smtp_receiver,
)

ANN, BOB = "ann@example.com", "bob@example.com"


@pytest.fixture
def smtp(settings):
    allow_private(settings)
    with smtp_receiver() as server:
        yield server


@pytest.fixture
def pair(project, smtp):
    return add_channel(project, "email", **mail_settings(smtp, recipients=f"{BOB}, {ANN}"))


@pytest.fixture
def keep_sending(clock):
    def run():
        for _ in range(5):
            deliver_due()
            clock(hours=2)

    return run


def received(smtp, address):
    return [mail["Subject"].split(": ")[1] for mail in mails(smtp) if mail["To"] == address]


def test_email_is_plain_text_with_no_header_of_the_users(project, smtp):
    add_channel(project, "email", **mail_settings(smtp, username="me", password="p%41ss"))
    raise_alert(project, slice={"model": "=?utf-8?q?=0A?= é\r\nBcc: f@example.com"})
    deliver_due()
    (mail,) = mails(smtp)
    assert mail["Subject"].strip().startswith("Acme: pass@1 fell 10 points with model = ?utf-8")
    assert (mail["Bcc"], mail.get_content_type()) == (None, "text/plain")
    assert "AUTH PLAIN " + base64.b64encode(b"\0me\0p%41ss").decode() in smtp.commands
    assert smtp.reached == ["team@example.com"]


def test_addresses_are_used_as_typed(project, smtp):
    addresses = ["pat.o'neil@example.com", "a+b%41@example.com", "x=y/z@example.com", "A@b.example"]
    given = mail_settings(smtp, recipients="; ".join(addresses), sender="o'brien@example.com")
    assert send_test(add_channel(project, "email", **given)) is None
    assert smtp.reached == addresses
    assert "mail FROM:<o'brien@example.com>" in smtp.commands


def test_a_refused_address_is_tried_once_and_the_others_hear_once(
    project, smtp, pair, keep_sending
):
    smtp.refusals[BOB] = [550] * 9
    alert = raise_alert(project)
    keep_sending()
    lifecycle.accept(alert, "editor")
    keep_sending()
    assert len(smtp.refusals[BOB]) == 8
    assert received(smtp, ANN) == ["pass@1 fell 10 points", "Resolved"]
    assert send_test(pair) == f"{BOB}: The mail server refused the address (SMTP 550)."


def test_a_deferred_address_is_retried_alone_and_holds_nobody_up(project, smtp, pair, keep_sending):
    smtp.refusals[BOB] = [451, 451]
    lifecycle.accept(raise_alert(project), "editor")
    deliver_due()
    deliver_due()
    assert smtp.reached == [ANN, ANN]
    keep_sending()
    assert received(smtp, BOB) == received(smtp, ANN) == ["pass@1 fell 10 points", "Resolved"]


def test_a_corrected_address_gets_what_it_missed(project, smtp, pair, keep_sending):
    smtp.refusals[BOB] = [550]
    raise_alert(project)
    deliver_due()
    corrected = {"recipients": f"{ANN}, rob@example.com"}
    channel_setup.update_channel(pair, channel_setup.ChannelDraft(kind="email", settings=corrected))
    keep_sending()
    assert smtp.reached == [ANN, "rob@example.com"]


def test_rows_queued_for_all_recipients_at_once_reach_each(project, smtp, pair, keep_sending):
    lifecycle.accept(raise_alert(project), "editor")
    Delivery.objects.filter(recipient=BOB).delete()
    Delivery.objects.update(recipient="")
    keep_sending()
    assert received(smtp, BOB) == received(smtp, ANN) == ["pass@1 fell 10 points", "Resolved"]


@pytest.mark.parametrize(("security", "words"), [("starttls", "not offer"), ("tls", "handshake")])
def test_a_password_is_never_sent_in_the_clear_unasked(project, smtp, security, words):
    given = mail_settings(smtp, security=security, username="me", password="s3cret")
    assert words in send_test(add_channel(project, "email", **given))
    assert not any(command.startswith("AUTH") for command in smtp.commands)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize(
    ("name", "trusted", "sent"),
    [("IP:127.0.0.1", True, True), ("IP:127.0.0.1", False, False), ("DNS:a.test", True, False)],
)
def test_mail_and_password_go_only_to_a_server_whose_certificate_holds(
    project, settings, tmp_path, monkeypatch, security, name, trusted, sent
):
    allow_private(settings)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    with smtp_receiver(**{security: self_signed(tmp_path, name)}) as smtp:
        given = mail_settings(smtp, security=security, username="me", password="s3cret")
        failure = send_test(add_channel(project, "email", **given))
    assert failure is None if sent else "TLS certificate" in failure
    assert any(each.startswith("AUTH") for each in smtp.commands) == bool(mails(smtp)) == sent
