"""A quick version of `benchmarks.alerts.table`, on too few worlds to measure the rates."""

import pytest

from benchmarks.alerts.table import ROWS, raised_in

WORLDS = 4
TARGETED = [row for row in ROWS if row.measures[0].least and not row.world.messy]


def test_quiet_worlds_together_raise_about_one_alert_a_year_at_most():
    quiet = [row for row in ROWS if row.days == 365]
    alerts = sum(len(raised_in(row.world, 61, seed=0)) for row in quiet)
    assert alerts <= len(quiet) * 61 / 365 + 1


@pytest.mark.parametrize("row", TARGETED, ids=lambda row: row.name)
def test_a_drop_is_caught_as_its_own_kind(row):
    for measure, share in zip(row.measures, row.run(WORLDS), strict=True):
        one_world = 1 / WORLDS
        assert (measure.least or 0) - one_world <= share, measure.name
        assert measure.least or share <= one_world, measure.name
