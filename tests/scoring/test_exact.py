"""No p, interval or detectable gap claims more than SciPy's exact or unclustered one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

import memrepro
from memrepro.scoring.agreement import Tally, measure
from memrepro.scoring.intervals import at_least, estimate, score_interval
from memrepro.scoring.paired import gap, planned_gap

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
counts = st.integers(0, 12) | st.integers(0, 300)
case_counts = st.integers(5, 12)
fractions = st.sampled_from([0, 1, 0.5, 1 / 3]) | st.integers(0, 1000).map(lambda n: n / 1000)
CELLS = ("true_accepts", "false_rejects", "false_accepts", "true_rejects")


def dealt(values, cases):
    """Sorted and dealt like cards, so that the cases agree far better than chance would have them."""
    return [(n % cases, float(value)) for n, value in enumerate(sorted(values))]


def gap_of(deltas, cases=10):
    deal = dict(enumerate(dealt(deltas, cases)))
    return gap(*({n: (case, max(0, sign * d)) for n, (case, d) in deal.items()} for sign in (-1, 1)))


def contains(outer, inner):
    return outer[0] <= inner[0] + 1e-9 and inner[1] - 1e-9 <= outer[1]


def t_interval(values, floor):
    half = stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values))
    return max(floor, np.mean(values) - half), min(1, np.mean(values) + half)


def assert_all_agree(found):
    low, high = found.interval()
    assert -1 <= low <= found.delta <= high <= 1
    assert (found.p < 0.05) == (not low <= 0 <= high)
    assert found.p < 0.05 or found.detectable() is None or abs(found.delta) < found.detectable()


@pytest.mark.parametrize(("wins", "losses", "ties", "p"), [(250, 244, 6, 0.822), (4, 0, 46, 0.125)])
def test_cases_that_agree_by_chance_leave_p_at_mcnemars(wins, losses, ties, p):
    assert gap_of([1] * wins + [-1] * losses + [0] * ties, 5).p == pytest.approx(p, abs=5e-4)


def test_cases_that_agree_by_chance_leave_a_score_its_exact_interval():
    found = score_interval(estimate(dealt([1] * 256 + [0] * 244, 10)))
    assert found == pytest.approx((0.4672, 0.5566), abs=1e-4)


@pytest.mark.parametrize(("successes", "chance"), [(0, 1), (1, 15 / 16), (3, 5 / 16), (4, 1 / 16)])
def test_the_tail_of_four_tosses(successes, chance):
    assert at_least(successes, 4, 0.5) == pytest.approx(chance)


@seeded
@given(counts, counts, counts, case_counts)
def test_p_is_never_below_mcnemars(wins, losses, ties, cases):
    deltas = [1] * wins + [-1] * losses + [0] * max(ties, 5 - wins - losses)
    found = gap_of(deltas, cases)
    assert found.p >= (stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1) * (1 - 1e-9)
    assert contains(found.interval(), t_interval(deltas, -1))
    assert_all_agree(found)


@seeded
@given(st.lists(st.tuples(fractions, fractions), min_size=5, max_size=60), case_counts)
@example([(0, 0.3)] * 5, 5)
@example([(0.1, 0.4), (0, 0.3), (0.7, 1), (0.2, 0.5), (0.5, 0.8), (0.3, 0.6)], 5)
def test_a_fractional_p_is_never_below_the_t_tests_or_the_least_that_signs_can_give(pairs, cases):
    deltas = [second - first for first, second in pairs]
    found = gap_of(deltas, cases)
    assert found.p >= min(1, 2.0 ** (1 - np.count_nonzero(deltas))) * (1 - 1e-9)
    if np.std(deltas) > 1e-9:
        assert found.p >= stats.ttest_1samp(deltas, 0).pvalue * (1 - 1e-6)
    assert contains(found.interval(), t_interval(deltas, -1))
    assert_all_agree(found)


def test_tiny_differences_lend_no_weight_to_five_large_ones():
    """Flipping signs gives about 2 / 2**5, whatever the tiny ones do."""
    assert gap_of([1] * 5 + [0.001, -0.001] * 50).p == pytest.approx(0.0625, abs=0.005)


@seeded
@given(counts, counts, case_counts)
def test_a_rate_contains_clopper_pearsons_and_wilsons_intervals(right, wrong, cases):
    values = [1] * right + [0] * max(wrong, 5 - right)
    found = score_interval(estimate(dealt(values, cases)))
    for method in ("exact", "wilson"):
        assert contains(found, stats.binomtest(right, len(values)).proportion_ci(method=method))


@seeded
@given(st.lists(fractions, min_size=5, max_size=80), case_counts)
def test_clustering_never_narrows_a_score(values, cases):
    found = score_interval(estimate(dealt(values, cases)))
    assert set(values) <= {0, 1} or contains(found, t_interval(values, 0))
    assert contains(found, score_interval(estimate(enumerate(values))))


@seeded
@given(st.tuples(*[st.integers(1, 8) | st.integers(2, 60)] * 4).filter(lambda table: sum(table) > 4))
@example((5, 1, 1, 5))
def test_a_judges_figures_claim_no_more_than_the_exact_tests(table):
    answers = [cell for cell, times in zip(CELLS, table, strict=True) for _ in range(times)]
    found = measure([Tally(**{cell: answers[n::5].count(cell) for cell in CELLS}) for n in range(5)])
    for rate in (found.false_accept, found.false_reject, found.agreement):
        exact = stats.binomtest(round(rate.value * rate.n), rate.n).proportion_ci()
        assert contains(rate.interval, exact) if rate.n >= 5 else rate.interval is None
    assert contains(found.kappa.interval, measure([Tally(**{cell: 1}) for cell in answers]).kappa.interval)
    low, high = found.kappa.interval
    assert low <= 0 <= high or stats.fisher_exact([table[:2], table[2:]]).pvalue < 0.05


def exact_power(questions, discordant, lead):
    """The chance that McNemar's exact test calls a true gap of `lead`."""
    share = max(discordant, lead)
    sizes = np.arange(questions + 1)
    needed = stats.binom.isf(0.025, sizes, 0.5)
    called = stats.binom.sf(needed, sizes, (1 + lead / share) / 2)
    return stats.binom.pmf(sizes, questions, share) @ called


@pytest.mark.parametrize(("questions", "each"), [(20, 0), (50, 2), (200, 5), (500, 20), (500, 240)])
def test_the_exact_test_has_the_power_that_a_detectable_gap_promises(questions, each):
    found = gap_of([1, -1] * each + [0] * (questions - 2 * each))
    assert 0.78 <= exact_power(questions, 2 * each / questions, found.detectable()) <= 0.96


@pytest.mark.parametrize("questions", [10, 30, 100, 500])
def test_the_exact_test_has_the_power_that_a_plan_promises(questions):
    assert 0.79 <= exact_power(questions, 0.3, planned_gap(questions, questions)) <= 0.96


def test_five_questions_can_show_no_gap():
    found = gap_of([1] * 5, 5)
    assert (found.p, found.detectable()) == (pytest.approx(0.0625), None)


def test_an_audit_imports_nothing_slow():
    script = (
        "import sys, pathlib; from memrepro.results import audit, compare; "
        "found = audit.audit(pathlib.Path(sys.argv[1])); "
        "print(found.ok, compare.compare_arms(found.result).comparable, "
        "*{'scipy.stats', 'pandas', 'nltk'}.intersection(sys.modules))"
    )
    export = Path(__file__).parents[1] / "results" / "stored-v1-calibrated"
    said = subprocess.check_output(
        [sys.executable, "-c", script, export], cwd=Path(memrepro.__file__).parents[1]
    )
    assert said.split() == [b"True", b"True"]
