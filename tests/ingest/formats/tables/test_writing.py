import csv
from datetime import UTC, datetime

from hypothesis import example, given
from hypothesis import strategies as st

from ingest.formats.tables.writing import attempts_csv, csv_lines
from ingest.record import KINDS
from tests.support.api import attempt
from tests.support.tables import attempts

AWKWARD = [
    "=1+1",
    "'=1",
    "''",
    " a ",
    "NULL",
    "#REF!",
    "e\u0301",
    'a"b,\r\nc',
    "Total",
    "---",
    "007",
]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=8)
NAME = TEXT.filter(str.strip)
TOKENS = st.integers(0, 10**8)
RECORD = st.fixed_dictionaries(
    {
        "id": NAME,
        "task_id": NAME,
        "context_tokens": st.none() | TOKENS,
        "passed": st.none() | st.booleans(),
    },
    optional={
        "error": TEXT,
        "model": TEXT,
        "occurred_at": st.datetimes(
            max_value=datetime.fromisoformat("2025-01-01"),
            min_value=datetime.fromisoformat("1971-01-01"),
            timezones=st.just(UTC),
        ),
        "cost_usd": st.floats(0, 1e9) | st.just(1.234),
        "mode": st.just("fresh"),
        "estimated": st.booleans(),
        "composition": st.dictionaries(st.sampled_from(KINDS), TOKENS, min_size=1, max_size=3),
        "files_patched": st.lists(TEXT, max_size=2),
        "tags": st.dictionaries(NAME, TEXT, max_size=2),
        "usage": st.just({"prompt_tokens": 5, "details": {"a": None}}),
    },
)


@given(st.lists(RECORD, max_size=3))
@example([{"id": text, "task_id": text, "model": text, "passed": None} for text in AWKWARD])
def test_an_export_imports_as_the_same_attempts(records):
    written = [attempt(**record) for record in records]
    assert attempts("".join(attempts_csv(written))) == written


def test_no_text_starts_as_a_formula_but_numbers_keep_their_sign():
    (cells,) = csv.reader(csv_lines([["=A1", "+1", "-1", "@x", "\t=1", "a=1", -1.5, None, True]]))
    assert cells == ["'=A1", "'+1", "'-1", "'@x", "'\t=1", "a=1", "-1.5", "", "true"]
