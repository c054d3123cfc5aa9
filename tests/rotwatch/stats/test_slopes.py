import numpy as np
import pytest
import statsmodels.api as sm

from rotwatch.stats import cells as cells_module
from rotwatch.stats.arrays import cross
from rotwatch.stats.cells import put_in_order
from rotwatch.stats.curve import CurveFitter
from rotwatch.stats.fixed_effects import fit_linear
from rotwatch.stats.slopes import against_control, raw_slope, same_task_slope

TASKS = 30
KNOTS = np.array([11.0, 13, 14, 15, 16, 17.5, 20])


def sample(rows, seed=0, spread=0.9):
    rng = np.random.default_rng(seed)
    task, model = rng.integers(TASKS, size=rows), rng.integers(2, size=rows)
    x = np.clip(15 + rng.normal(0, 0.5, TASKS)[task] + rng.normal(0, spread, rows), 12.5, 18)
    x = np.round(x * 1024) / 1024
    passed = rng.random(rows) < rng.uniform(0.4, 0.9, TASKS)[task] - 0.08 * (x - 15)
    return task, model, x, passed


def ordered(task, model, x, passed, stride=TASKS):
    return put_in_order(model * stride + task, stride, 2**x, passed)


@pytest.fixture(params=[20_000, 37], ids=["one block", "many blocks"], autouse=True)
def block(request, monkeypatch):
    monkeypatch.setattr(cells_module, "BLOCK", request.param)


@pytest.mark.parametrize("rows", [150, 1500])
def test_slopes_are_the_general_models(rows):
    task, model, x, passed = sample(rows)
    cells = ordered(task, model, x, passed).cells
    raw = fit_linear(passed, [x], task).estimate()
    within = fit_linear(passed, [x], task, cross(task, model)[0]).estimate()
    for found, expected in ((raw_slope(cells), raw), (same_task_slope(cells), within)):
        assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=1e-5)


def test_keys_too_large_to_pack_keep_their_cells():
    data = sample(300)
    small, large = ordered(*data).cells, ordered(*data, stride=2**40).cells
    assert large.tasks.tolist() == small.tasks.tolist()
    assert large.xy.tolist() == small.xy.tolist()


def test_sizes_that_differ_by_a_few_tokens_are_one_size():
    task, model, _, passed = sample(600)
    sizes = 20_000 + 1_000 * task + 20 * ~passed
    assert same_task_slope(ordered(task, model, np.log2(sizes), passed).cells) is None


def test_the_control_contrast_is_an_interaction_on_shared_cells():
    ours, theirs = sample(900), sample(900, seed=1, spread=0.7)
    theirs = [each[theirs[0] < 20] for each in theirs]
    found = against_control(ordered(*ours).cells, ordered(*theirs).cells)
    task, model, x, passed = map(np.concatenate, zip(ours, theirs, strict=True))
    main = np.arange(len(task)) < 900
    task, model, x, passed, main = (each[task < 20] for each in (task, model, x, passed, main))
    cell, count = cross(task, model, main)
    oracle = sm.OLS(passed * 1.0, np.column_stack([x * main, x, np.eye(count)[cell]])).fit(
        cov_type="cluster", cov_kwds={"groups": task, "use_correction": False}
    )
    assert (found.difference.value, found.control.value) == pytest.approx(oracle.params[:2])
    assert 1 < found.difference.error / oracle.bse[0] < 1.06
    assert found.at_equal_spread == found.difference


@pytest.mark.parametrize("rows", [500, 2500])
@pytest.mark.parametrize("only", [None, 1])
def test_the_curve_is_a_linear_spline_with_cell_dummies(rows, only):
    data = sample(rows)
    curve = CurveFitter(ordered(*data), KNOTS).fit(only)
    task, model, x, passed = (each[data[1] == only] if only else each for each in data)
    nearest = np.abs(x[:, None] + 1e-9 - KNOTS).argmin(axis=1)
    bends = np.unique(nearest)
    knots = KNOTS[bends]
    left = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    t = ((x - knots[left]) / np.diff(knots)[left])[:, None]
    hats = np.eye(len(knots))[left] * (1 - t) + np.eye(len(knots))[left + 1] * t
    cell, count = cross(task, model)
    oracle = sm.OLS(passed * 1.0, np.column_stack([hats[:, 1:], np.eye(count)[cell]])).fit(
        cov_type="cluster", cov_kwds={"groups": task, "use_correction": False}
    )
    rises = len(knots) - 1
    level = oracle.params[rises:][cell].mean()
    assert curve.values[bends] == pytest.approx(level + np.r_[0, oracle.params[:rises]])
    steps = (np.eye(len(KNOTS))[bends] - np.eye(len(KNOTS))[bends[0]])[1:]
    assert steps @ curve.covariance @ steps.T == pytest.approx(oracle.cov_params()[:rises, :rises])
    assert np.flatnonzero(curve.known).tolist() == bends.tolist()
    assert curve.attempts[bends].tolist() == np.bincount(nearest)[bends].tolist()
    assert curve.tasks[bends].tolist() == [len(set(task[nearest == knot])) for knot in bends]


def test_a_levels_error_agrees_with_leaving_out_one_task_at_a_time():
    data = sample(900)
    curve = CurveFitter(ordered(*data), KNOTS).fit()
    left_out = [
        CurveFitter(ordered(*(each[data[0] != task] for each in data)), KNOTS).fit().values[3]
        for task in range(TASKS)
    ]
    assert curve.level(3).error == pytest.approx(np.std(left_out) * (TASKS - 1) ** 0.5, rel=0.08)


def test_knots_that_no_task_links_to_the_rest_are_unknown():
    task = np.repeat(np.arange(TASKS), 4)
    x = np.where(task < 20, 13.0, 16.0) + np.tile([0, 1], 2 * TASKS) * np.where(task < 20, 1, 1.5)
    curve = CurveFitter(ordered(task, task * 0, x, task % 3 > 0), KNOTS).fit()
    assert KNOTS[curve.known].tolist() == [13, 14]
