import json
import logging
from dataclasses import replace

from rotwatch.logs import JsonFormatter
from tests.support.api import record


def test_a_probe_is_answered_under_any_host_name_but_a_page_is_not(db, client):
    assert client.get("/healthz", headers={"Host": "node-7"}).json() == {"status": "ok"}
    refused = client.get("/", headers={"Host": "node-7"})
    assert refused.status_code == 400
    assert b"ROTWATCH_ALLOWED_HOSTS" in refused.content


def test_metrics_count_requests_and_name_no_project_or_id(api, client):
    api.post("attempts", record(id="private-id"))
    api.get("attempts/private-id")
    text = client.get("/metrics").text
    assert 'rotwatch_attempts_received_total{result="created"}' in text
    assert 'method="POST",route="/api/v1/attempts",status="200"' in text
    assert "private-id" not in text
    assert api.project.slug not in text


def test_metrics_can_ask_for_a_token(client, settings):
    settings.ROTWATCH = replace(settings.ROTWATCH, metrics_token="token")
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer token"}).status_code == 200


def test_a_request_is_logged_as_one_json_object(api, caplog):
    with caplog.at_level(logging.INFO, "rotwatch.requests"):
        api.get("attempts/private-id")
    line = JsonFormatter().format(caplog.records[-1])
    assert (json.loads(line)["status"], json.loads(line)["method"]) == (404, "GET")
    assert "private-id" not in line
