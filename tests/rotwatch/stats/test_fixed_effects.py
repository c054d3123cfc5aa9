import numpy as np
import pytest
import statsmodels.api as sm

from rotwatch.stats.arrays import cross
from rotwatch.stats.fixed_effects import fit_linear


def sample(seed=0, tasks=60, rows=900):
    rng = np.random.default_rng(seed)
    task, model = rng.integers(tasks, size=rows), rng.integers(2, size=rows)
    size = 15 + rng.normal(size=tasks)[task] + rng.normal(size=rows)
    logs = rng.random(rows) < 0.4
    passed = rng.random(rows) < rng.uniform(0.4, 0.9, tasks)[task] - 0.05 * (size - 15) - 0.1 * logs
    return passed, size, logs, task, model


def slow_cr2(outcome, design, clusters):
    """Bell and McCaffrey's error and degrees of freedom for the first column, by definition."""
    solver = np.linalg.pinv(design)
    maker = np.eye(len(outcome)) - design @ solver
    columns = []
    for cluster in np.unique(clusters):
        rows = clusters == cluster
        values, vectors = np.linalg.eigh(maker[np.ix_(rows, rows)])
        kept = values > 1e-9
        root = vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T
        columns.append(maker[:, rows] @ root @ solver[0, rows])
    columns = np.array(columns)
    spectrum = np.linalg.eigvalsh(columns @ columns.T)
    return np.linalg.norm(columns @ outcome), spectrum.sum() ** 2 / (spectrum @ spectrum)


@pytest.mark.parametrize("absorb", [True, False])
def test_coefficients_and_errors_agree_with_statsmodels(absorb):
    passed, size, logs, task, model = sample()
    cells, count = cross(task, model)
    intercepts = np.eye(count)[cells] if absorb else np.ones(len(task))
    oracle = sm.OLS(passed * 1.0, np.column_stack([size, logs, intercepts])).fit(
        cov_type="cluster", cov_kwds={"groups": task, "use_correction": False}
    )
    fit = fit_linear(passed, [size, logs], task, cells if absorb else None)
    for index in (0, 1):
        found = fit.estimate(index)
        assert found.value == pytest.approx(oracle.params[index])
        assert 1 < found.error / oracle.bse[index] < 1.05
    assert fit.contrast([1, -1]).value == pytest.approx(oracle.params[0] - oracle.params[1])


def test_one_regressor_matches_the_definition_of_cr2():
    passed, size, _, task, _ = sample(tasks=7, rows=90)
    error, degrees = slow_cr2(passed, np.column_stack([size, np.eye(7)[task]]), task)
    found = fit_linear(passed, [size], task, task).estimate()
    assert (found.error, found.degrees) == pytest.approx((error, degrees))


def test_a_regressor_that_is_constant_in_each_cluster_matches_the_cr2_error():
    passed, _, _, task, _ = sample(tasks=7, rows=90)
    size = np.random.default_rng(1).normal(size=7)[task]
    error, _ = slow_cr2(passed, np.column_stack([size, np.ones(90)]), task)
    assert fit_linear(passed, [size], task).estimate().error == pytest.approx(error)


@pytest.mark.parametrize("absorb", [True, False])
def test_merged_rows_give_the_same_answer(absorb):
    passed, _, logs, task, _ = sample()
    rows, _ = cross(task, logs)
    counts = np.bincount(rows)
    mean, log, owner = (np.bincount(rows, column) / counts for column in (passed, logs, task))
    owner = owner.round().astype(int)
    whole = fit_linear(passed, [logs], task, task if absorb else None).estimate()
    merged = fit_linear(mean, [log], owner, owner if absorb else None, counts).estimate()
    assert (merged.low, merged.high) == pytest.approx((whole.low, whole.high))


def test_what_the_data_cannot_tell_has_no_estimate():
    passed, size, logs, task, _ = sample()
    fit = fit_linear(passed, [size, logs, ~logs, np.log2(task + 1000.0)], task, task)
    assert [fit.estimate(index) is None for index in range(4)] == [False, True, True, True]
    alone = fit_linear(passed, [size, logs], task, task).estimate(1)
    assert fit.contrast([0, 1, -1, 0]).value == pytest.approx(alone.value)


def test_one_task_two_tasks_at_their_own_sizes_and_no_rows_have_no_estimate():
    passed, size, _, task, _ = sample()
    assert fit_linear(passed, [size], task * 0, task * 0).estimate() is None
    assert fit_linear(passed, [size], task * 0).estimate() is None
    assert fit_linear(passed, [task % 2], task % 2).estimate() is None
    assert fit_linear(passed[:0], [size[:0]], task[:0], task[:0]).estimate() is None


def test_all_passes_still_have_an_interval():
    _, size, _, task, _ = sample()
    found = fit_linear(np.ones(len(task)), [size], task, task).estimate()
    assert found.low < found.value == 0 < found.high


def test_few_unequal_clusters_keep_the_error_rate():
    rng = np.random.default_rng(3)
    task = np.repeat(np.arange(6), [80, 30, 10, 6, 4, 4])
    misses = 0
    for _ in range(400):
        size = rng.normal(size=len(task))
        misses += (
            fit_linear(rng.random(len(task)) < 0.6, [size], task, task).estimate().p_value < 0.05
        )
    assert misses / 400 <= 0.07


def test_cross_numbers_sparse_and_negative_codes_in_order():
    codes, count = cross(np.array([10**12, -1, 10**12, -1]), np.array([10**9, 0, 10**9, 5]))
    assert (codes.tolist(), count) == ([2, 0, 2, 1], 3)
