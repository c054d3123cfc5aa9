"""What the Overview and a report both show. Nothing here needs the database."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from rotwatch.analysis.calendar import day_date, week_name
from rotwatch.analysis.caveats import Caveat
from rotwatch.analysis.columns import Columns
from rotwatch.analysis.content import content_bars
from rotwatch.analysis.pass_rate import Rate, pass_rate
from rotwatch.analysis.query import Query
from rotwatch.analysis.rot import Rot
from rotwatch.charts.chart import Chart, keeping_all
from rotwatch.charts.colours import Palette
from rotwatch.charts.content import bars_chart
from rotwatch.charts.context import Curves, context_chart, context_curves
from rotwatch.charts.rot import rot_chart
from rotwatch.charts.timeline import Mark, current_week
from rotwatch.charts.weeks import trend_chart

# More lines than this cannot be read in a small chart.
_MOST_MODELS = 4
_HEIGHT = 280


@dataclass(frozen=True)
class Summary:
    """`charts` are the same-task curve, then pass@1 by context, content and week."""

    rot: Rot
    total: Rate
    last_week: Rate | None
    last_week_is_running: bool
    median_context: int | None
    # Of the attempts whose size is known.
    share_past_budget: float | None
    days: tuple[date, date] | None
    curves: Curves
    charts: tuple[Chart, Chart, Chart, Chart]
    caveats: list[Caveat]


def summarize(
    columns: Columns, query: Query, rot: Rot, palette: Palette, marks: Sequence[Mark] = ()
) -> Summary:
    # Selected once, so that the analyses share the columns that they copy out.
    chosen, unfiltered = query.select(columns), keeping_all(query)
    total = pass_rate(chosen, unfiltered)
    curves = context_curves(chosen, query)
    bars = content_bars(chosen, unfiltered)
    by_model = 1 < np.count_nonzero(chosen.model.counts()) <= _MOST_MODELS
    weekly = pass_rate(chosen, unfiltered, ["week", "model"] if by_model else ["week"])
    sizes = chosen.context[chosen.context >= 0]
    this_week = current_week(columns.zone)
    last_week = _last_week(chosen, unfiltered)
    return Summary(
        rot,
        total.rows[0],
        last_week,
        last_week is not None and last_week.keys[0] == week_name(this_week),
        round(np.median(sizes)) if len(sizes) else None,
        float(np.mean(sizes > rot.budget_tokens)) if rot.budget_tokens and len(sizes) else None,
        span_of_days(chosen),
        curves,
        (
            rot_chart(rot, query),
            context_chart(curves, palette, _HEIGHT + 20),
            bars_chart(bars, query, palette),
            trend_chart(weekly, query, palette, this_week, marks, _HEIGHT),
        ),
        [*rot.caveats, *total.caveats],
    )


def _last_week(chosen: Columns, query: Query) -> Rate | None:
    if not chosen.judged.any():
        return None
    last = chosen.week.max(initial=-1, where=chosen.judged)
    return pass_rate(chosen.take(chosen.week == last), query, ["week"]).rows[0]


def span_of_days(columns: Columns) -> tuple[date, date] | None:
    return (day_date(columns.day.min()), day_date(columns.day.max())) if len(columns) else None
