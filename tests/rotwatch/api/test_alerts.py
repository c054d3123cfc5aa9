from datetime import timedelta

import pytest
from django.utils import timezone

from ingest.models import Project
from rotwatch.alerts.models import Alert, Delivery
from tests.support.alerts import World, raise_alert, records
from tests.support.api import Api

HOOK = {"kind": "webhook", "settings": {"url": "https://hooks.test/s3cret"}}


def test_a_backtest_names_the_sizes_and_stores_nothing(api):
    api.post("alerts/channels", HOOK)
    api.post("attempts", records(World(lost=0.25, lost_from_tokens=128_000), 14, 400))
    (found,) = api.get("alerts/backtest").json()["results"]
    assert (found["kind"], found["resolved_at"]) == ("regression", None)
    assert found["points"] == pytest.approx(-25, abs=7)
    rows = api.get("pass-rate", found["slice"], by="context").json()["rows"]
    assert [row["context"] for row in rows] == [128_000, 192_000]
    assert api.get("alerts/backtest", max_tokens=70_000).json() == {"results": []}
    assert (Alert.objects.count(), Delivery.objects.count()) == (0, 0)

    draft = {"kind": "threshold", "options": {"floor": 0.9}, "filters": {"context": 64_000}}
    (tried,) = Api(api.project, "read").post("alerts/backtest", draft).json()["results"]
    assert (tried["kind"], tried["slice"]) == ("threshold", {"context": "64000"})
    week, fortnight = api.get("alerts/status").json()["detectable"]
    assert 4 < fortnight["points"] < week["points"] < 10


def test_an_empty_project_has_empty_answers(api):
    assert api.get("alerts").json() == {"results": [], "next": None}
    assert api.get("alerts/backtest/").json() == {"results": []}
    assert api.get("alerts/status").json()["detectable"] == []


def test_alerts_are_paged_and_filtered(api):
    first, second = (raise_alert(api.project, slice={"model": name}).pk for name in "ab")
    page = api.get("alerts", limit=1).json()
    following = api.client.get(page["next"]).json()
    assert [each["results"][0]["id"] for each in (page, following)] == [second, first]
    assert following["next"] is None
    assert [each["id"] for each in api.get("alerts", model="a").json()["results"]] == [first]
    for nothing in ({"state": "resolved"}, {"kind": "silence"}, {"until": "2020-01-01"}):
        assert api.get("alerts", nothing).json()["results"] == []
    assert api.get("alerts", state="shut").status_code == 400
    assert api.get("alerts", modle="a").status_code == 400


def test_the_life_of_an_alert(api):
    route = f"alerts/{raise_alert(api.project).pk}"
    tomorrow = {"muted_until": (timezone.now() + timedelta(days=1)).isoformat()}
    assert api.patch(route, {"state": "muted"}).status_code == 400
    assert (
        api.patch(route, {"state": "muted", "muted_until": "0001-01-01T00:00:00"}).status_code
        == 400
    )
    for state in ("acknowledged", "muted", "open", "muted", "acknowledged", "resolved", "resolved"):
        change = {"state": state, **(tomorrow if state == "muted" else {})}
        assert api.patch(route, change).json()["state"] == state
    assert api.get(route).json()["resolution"] == "accepted"
    assert api.patch(route, {"state": "open"}).status_code == 400


def test_a_key_reaches_only_its_project_and_its_scope(api):
    other, reader = Api(Project.objects.create(slug="other")), Api(api.project, "read")
    channel = api.post("alerts/channels", HOOK).json()["id"]
    alert, rule = raise_alert(api.project).pk, api.project.alert_rules.first().pk
    for route in (f"alerts/{alert}", f"alerts/rules/{rule}", f"alerts/channels/{channel}"):
        statuses = [each.get(route).status_code for each in (reader, other)]
        assert [*statuses, reader.patch(route, {}).status_code] == [200, 404, 403]
    assert api.get(f"alerts/{10**30}").status_code == 404


def test_rules_are_added_changed_and_deleted(api):
    draft = {"kind": "threshold", "options": {"floor": 0.6}, "filters": {"min_tokens": "64k"}}
    made = api.post("alerts/rules", draft)
    route = f"alerts/rules/{made.json()['id']}"
    changed = api.patch(route, {"options": {"days": 3}, "name": "Long threads"}).json()
    assert changed["options"] == {"sensitivity": "normal", "floor": 0.6, "days": 3}
    assert (made.status_code, changed["filters"]) == (201, {"min_tokens": 64_000})
    assert api.delete(route).status_code == 204
    assert len(api.get("alerts/rules").json()["results"]) == 3


@pytest.mark.parametrize("change", [{"enabled": False}, {"filters": {"model": "a"}}, None])
def test_a_rule_that_no_longer_applies_withdraws_its_alerts(api, change):
    alert = raise_alert(api.project)
    route = f"alerts/rules/{alert.rule_id}"
    api.patch(route, {"name": "Renamed", "options": {"sensitivity": "low"}})
    assert api.get(f"alerts/{alert.pk}").json()["state"] == "open"
    api.patch(route, change) if change else api.delete(route)
    assert api.get(f"alerts/{alert.pk}").json()["resolution"] == "withdrawn"


@pytest.mark.parametrize(
    ("draft", "field"),
    [
        ({"kind": "other"}, "kind"),
        ({"kind": "threshold"}, "options.floor"),
        ({"kind": "threshold", "options": {"floor": 60}}, "options.floor"),
        ({"kind": "silence", "options": {"floor": 0.5}}, "options.floor"),
        ({"kind": "silence", "name": "a\0b"}, "name"),
        ({"kind": "silence", "filters": {"since": "30d"}}, "filters.since"),
        ({"kind": "silence", "filters": {"modle": "a"}}, "filters.modle"),
        ({"kind": "silence", "filters": {"model": "\0"}}, "filters"),
    ],
)
def test_a_bad_rule_names_its_field(api, draft, field):
    reply = api.post("alerts/rules", draft)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, field)


def test_secrets_are_never_shown_again(api):
    made = api.post("alerts/channels", HOOK).json()
    route = f"alerts/channels/{made['id']}"
    assert made["signing_secret"].startswith("whsec_")
    replies = api.get("alerts/channels"), api.get(route), api.patch(route, {"digest": True})
    for reply in replies:
        assert reply.status_code == 200
        assert b"s3cret" not in reply.content
        assert b"whsec_" not in reply.content
    assert api.project.alert_channels.get().settings["secret"] == made["signing_secret"]
    assert api.delete(route).status_code == 204


def test_a_mail_password_does_not_follow_to_another_server(api):
    settings = {"host": "a.test", "sender": "a@a.test", "recipients": "b@a.test", "password": "x"}
    made = api.post("alerts/channels", {"kind": "email", "settings": settings}).json()
    route = f"alerts/channels/{made['id']}"
    assert api.patch(route, {"settings": {"recipients": "c@a.test"}}).status_code == 200
    refused = api.patch(route, {"settings": {"host": "b.test"}}).json()
    assert refused["errors"][0]["field"] == "settings.password"


def test_a_private_destination_is_refused(api):
    reply = api.post("alerts/channels", {"kind": "webhook", "settings": {"url": "http://[::1]/"}})
    assert reply.status_code == 400
    assert "ROTWATCH_ALLOW_PRIVATE_DESTINATIONS" in reply.json()["message"]
