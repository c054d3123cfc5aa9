import shutil
import time
from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from rotwatch.alerts.channels import base
from rotwatch.alerts.deliveries import deliver_due, send_test
from rotwatch.alerts.inputs import InputError
from rotwatch.alerts.models import Delivery
from tests.support.alerts import add_channel, http_receiver, raise_alert, self_signed


def test_the_reference_library_verifies_the_signature(project, hook, receiver):
    raise_alert(project, slice={"model": "modèle\r\nX-Injected: 1"})
    deliver_due()
    (request,) = receiver.requests
    verifier = Webhook(hook.settings["secret"])
    alert = verifier.verify(request.body, request.headers)["data"]["alert"]
    assert (alert["points"], alert["slice"]) == (-10, {"model": "modèle\r\nX-Injected: 1"})
    assert "X-Injected" not in request.headers
    with pytest.raises(WebhookVerificationError):
        verifier.verify(request.body.replace(b"-10", b"-11"), request.headers)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_no_redirect_is_followed(hook, receiver, status):
    receiver.answers.append(status)
    assert "redirects are not followed" in send_test(hook)
    assert len(receiver.requests) == 1


def test_credentials_and_query_reach_the_receiver(project, receiver, names):
    names["hooks.test"] = ["127.0.0.1"]
    host = f"hooks.test:{receiver.server_port}"
    assert send_test(add_channel(project, url=f"http://a:b%40@{host}/é?x=1%202")) is None
    (request,) = receiver.requests
    assert (request.path, request.headers["Host"]) == ("/%C3%A9?x=1%202", host)
    assert request.headers["Authorization"] == "Basic YTpiQA=="


def test_retry_after_is_honoured(project, hook, receiver):
    receiver.answers.append(
        lambda handler: handler.wfile.write(b"HTTP/1.1 429 Slow\r\nRetry-After: 900\r\n\r\n")
    )
    raise_alert(project)
    deliver_due()
    assert Delivery.objects.get().due_at > timezone.now() + timedelta(seconds=800)


def test_a_receiver_that_drips_its_answer_is_cut_off(hook, receiver, monkeypatch):
    def drip(handler):
        with suppress(OSError):
            while handler.wfile.write(b"H"):
                time.sleep(0.02)

    monkeypatch.setattr(base, "TIMEOUT_SECONDS", 0.3)
    receiver.answers.append(drip)
    assert "gave no answer" in send_test(hook)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_is_verified_against_the_name(project, receiver, names, tmp_path, monkeypatch):
    tls = self_signed(tmp_path, "DNS:hooks.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    names["hooks.test"] = names["other.test"] = ["127.0.0.1"]
    with http_receiver(tls) as secure:
        right, wrong = (
            add_channel(project, url=f"https://{name}.test:{secure.server_port}/")
            for name in ("hooks", "other")
        )
        assert send_test(right) is None
        assert "TLS" in send_test(wrong)


@pytest.mark.parametrize(
    "url",
    ["", "file:///etc/hosts", "http://", "http://a:x/", "http://[x/", "http://a/\n", "http://a..b"],
)
def test_a_bad_address_is_refused(project, url):
    with pytest.raises(InputError, match=r"settings\.url"):
        add_channel(project, url=url)
