from collections import Counter

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

from rotwatch.stats.rates import clustered_rates, rates_of_cells
from rotwatch.stats.tally import Cells, tally


def one_group(task, passed, **options):
    task = np.asarray(task)
    rates = clustered_rates(np.zeros_like(task), task, np.asarray(passed, bool), 1, **options)
    return rates.low[0], rates.high[0]


@pytest.mark.parametrize(("groups", "tasks"), [(3, 7), (400, 900), (70_000, 100_000)])
def test_tally_counts_as_a_loop_does(groups, tasks):
    rng = np.random.default_rng(0)
    picks = rng.integers(0, 500, 2_000)
    group, task = rng.integers(0, groups, 500)[picks], rng.integers(0, tasks, 500)[picks]
    passed = rng.random(2_000) < 0.6
    attempts = Counter(zip(group, task, strict=True))
    passes = Counter(zip(group[passed], task[passed], strict=True))
    expected = [(*cell, attempts[cell], passes[cell]) for cell in sorted(attempts)]
    assert list(zip(*tally(group, task, passed), strict=True)) == expected


@pytest.mark.parametrize("passes", [0, 1, 17, 50])
def test_tasks_tried_once_give_the_wilson_interval(passes):
    expected = proportion_confint(passes, 50, method="wilson")
    assert one_group(np.arange(50), np.arange(50) < passes) == pytest.approx(expected)


def test_many_tasks_give_the_clustered_interval_of_statsmodels():
    rng = np.random.default_rng(1)
    task = rng.integers(0, 600, 9_000)
    passed = rng.random(9_000) < expit(0.5 + 1.2 * rng.normal(size=600))[task]
    fit = sm.OLS(passed * 1.0, np.ones(9_000)).fit(cov_type="cluster", cov_kwds={"groups": task})
    assert one_group(task, passed) == pytest.approx(fit.conf_int()[0], abs=4e-4)


def test_repeating_the_same_outcomes_adds_no_certainty():
    task, passed = np.arange(20), np.arange(20) < 12
    assert one_group(task.repeat(30), passed.repeat(30)) == pytest.approx(one_group(task, passed))


@pytest.mark.parametrize("passed", [True, False])
def test_unanimous_attempts_count_once_a_task(passed):
    expected = proportion_confint(10 * passed, 10, method="wilson")
    assert one_group(np.arange(10).repeat(40), [passed] * 400) == pytest.approx(expected)


def test_one_task_says_little_about_other_tasks_and_much_about_itself():
    passed = np.arange(100) < 70
    low, high = one_group([0] * 100, passed)
    assert high - low > 0.8
    expected = proportion_confint(70, 100, method="wilson")
    assert one_group([0] * 100, passed, one_task=True) == pytest.approx(expected)


def test_a_group_without_attempts_could_have_any_rate():
    nothing = np.array([], int)
    rates = clustered_rates(nothing, nothing, np.array([], bool), 1)
    assert (rates.attempts[0], rates.low[0], rates.high[0]) == (0, 0, 1)


@pytest.mark.parametrize("tasks", [2, 5, 20, 96])
@pytest.mark.parametrize("level", [0, 2, 4])
@pytest.mark.parametrize("spread", [0, 1.2, 3])
def test_intervals_cover_the_truth(tasks, level, spread):
    rng, worlds = np.random.default_rng(2), 1_000
    truth = expit(level + spread * rng.normal(size=100_000)).mean()
    attempts = np.ceil(rng.lognormal(1.5, 1, worlds * tasks)).astype(int)
    passes = rng.binomial(attempts, expit(level + spread * rng.normal(size=worlds * tasks)))
    world, task = np.divmod(np.arange(worlds * tasks), tasks)
    rates = rates_of_cells(Cells(world, task, attempts, passes), worlds)
    assert np.mean((rates.low <= truth) & (truth <= rates.high)) >= 0.925
