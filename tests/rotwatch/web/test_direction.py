"""Hebrew and Arabic names leave the numbers around them in order."""

import pytest

from rotwatch.alerts.channels.text import inert, one_line
from rotwatch.charts.formats import plain
from rotwatch.web.direction import with_stable_direction
from tests.support.api import store_records

HEBREW, ARABIC = "מודל חדש", "نموذج"


@pytest.mark.parametrize(
    "expected",
    [
        f"<p>[{ARABIC}] does worse than [{HEBREW}]: −7.5 points</p>",
        f"[{HEBREW} 2.1] (12), [{ARABIC}_3], 14 attempts",
        f"[{HEBREW}] 55.5%, [{HEBREW}] 64K, [{HEBREW}] 1,200",
        f'<a href="a > {HEBREW}">[{HEBREW}, {ARABIC}]</a>',
        f'<option value="{HEBREW}">{HEBREW}</option><option value="x"><b>[{HEBREW}]</b>',
        f"<title>{HEBREW}</title><textarea>{HEBREW}</textarea><bdi>{HEBREW}</bdi>",
        f'<script>a < b ? "{HEBREW}" : 1</script>[{HEBREW}]',
    ],
)
def test_each_phrase_is_isolated_where_a_page_may_hold_a_tag(expected):
    html = expected.replace("[", "").replace("]", "")
    assert with_stable_direction(html) == expected.replace("[", "<bdi>").replace("]", "</bdi>")


def test_a_tooltip_returns_to_left_to_right_after_a_name():
    tag = '<input value="{}" title="{}: 12 of 40">'
    marked = tag.format(HEBREW, f"{HEBREW}\u200e")
    assert with_stable_direction(tag.format(HEBREW, HEBREW)) == marked


def test_a_comparison_isolates_the_names_in_its_sentence(project, viewer):
    tries = [(task, model) for task in "abcdefghijkl" for model in (HEBREW, ARABIC)]
    store_records(project, [{"task_id": t, "model": m, "passed": m == HEBREW} for t, m in tries])
    page = viewer.get("/p/acme/compare/", {"by": "model", "a": HEBREW, "b": ARABIC})
    assert f"<bdi>{ARABIC}</bdi> does worse than <bdi>{HEBREW}</bdi>: −" in page.text


def test_a_chart_label_returns_to_left_to_right_after_a_name():
    assert (plain(HEBREW), plain("gpt")) == (f"{HEBREW}\u200e", "gpt")


@pytest.mark.parametrize("shown", [plain, one_line, inert])
def test_so_does_a_sentence_in_a_hover_a_mail_or_a_chat(shown):
    assert shown(f"in {HEBREW} 2.1, 55% to 41%") == f"in {HEBREW} 2.1\u200e, 55% to 41%"
