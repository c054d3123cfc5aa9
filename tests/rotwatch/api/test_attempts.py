import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.models import Project
from ingest.record import ARMS, KINDS, MODES
from tests.support.api import Api, record

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
TOKENS = st.integers(0, 10**8)
RECORDS = st.fixed_dictionaries(
    {
        "task_id": TEXT.filter(str.strip),
        "context_tokens": st.none() | TOKENS,
        "passed": st.none() | st.booleans(),
    },
    optional={
        **dict.fromkeys(("id", "error", "model", "run_id", "url", "content_type"), TEXT),
        "occurred_at": st.floats(1e9, 1.7e9),
        "total_tokens": TOKENS,
        "mode": st.sampled_from(MODES),
        "arm": st.sampled_from(ARMS),
        "cost_usd": st.floats(0, 1e6),
        "estimated": st.booleans(),
        "composition": st.dictionaries(st.sampled_from(KINDS), TOKENS),
        "files_patched": st.lists(TEXT, max_size=2),
        "tags": st.dictionaries(TEXT.filter(bool), TEXT, max_size=2),
        "usage": st.just({"prompt_tokens": 7, "details": {"cached": [1, None]}}),
    },
)


def exported(api, form="jsonl", **filters):
    return b"".join(api.get("attempts", format=form, **filters).streaming_content)


@given(st.lists(RECORDS, min_size=1, max_size=4))
def test_an_export_imports_again_unchanged(db, records):
    first, second = (Api(Project.objects.create(slug=f"p{Project.objects.count()}")) for _ in "12")
    assert first.post("attempts", records).status_code == 200
    lines = exported(first)
    again = first.post("attempts", lines).json()
    assert (again["created"], again["updated"]) == (0, 0)
    assert "Unknown field" not in str(again["warnings"])
    second.post("attempts", lines)
    assert exported(second) == lines


def test_pages_hold_every_attempt_once_while_more_arrive(api):
    api.post("attempts", [record(id=f"a{n}", patch_number=n + 1) for n in range(5)])
    page, seen = api.get("attempts", limit=2).json(), []
    api.post("attempts", [record(id="late"), record(id="a0", model="changed")])
    while True:
        seen += [each["id"] for each in page["results"]]
        if not page["next"]:
            break
        page = api.client.get(page["next"]).json()
    assert seen == ["a0", "a1", "a2", "a3", "a4", "late"]


def test_lists_and_exports_share_the_filters(api):
    api.post("attempts", [record(id=key, tags={"team": key}) for key in "abc"])
    chosen = {"tag.team": ["a", "c"]}
    assert [each["id"] for each in api.get("attempts", chosen).json()["results"]] == ["a", "c"]
    assert [json.loads(line)["id"] for line in exported(api, **chosen).splitlines()] == ["a", "c"]


def test_csv_cells_cannot_start_a_formula(api):
    api.post("attempts", record(task_id="=1+1"))
    (row,) = csv.DictReader(io.StringIO(exported(api, "csv").decode("utf-8-sig")))
    assert row["task_id"] == "'=1+1"


@pytest.mark.parametrize(
    "parameter", [{"limit": 1001}, {"limit": 0}, {"cursor": "x"}, {"format": "xml"}, {"modle": "m"}]
)
def test_a_bad_parameter_is_named(api, parameter):
    reply = api.get("attempts", parameter)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, *parameter)
