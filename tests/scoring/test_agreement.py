import random

import pytest

from memrepro.scoring.agreement import Tally, estimates, measure, tally, verdict_of

TABLE = Tally(true_accepts=20, false_rejects=5, false_accepts=10, true_rejects=15, unjudged=7)


def test_a_table_worked_by_hand():
    """They agree on 35 of 50. Chance is 0.5 * 0.6 + 0.5 * 0.4, so kappa is (0.7 - 0.5) / 0.5."""
    found = measure([TABLE])
    assert (found.judged, found.unjudged) == (50, 7)
    assert (found.false_accept.value, found.false_accept.n) == (0.4, 25)
    assert (found.false_reject.value, found.false_reject.n) == (0.2, 25)
    assert found.agreement.value == 0.7
    assert found.kappa.value == pytest.approx(0.4)
    assert found.kappa.interval is found.agreement.interval is None


def test_independent_answers_give_the_textbook_standard_error():
    """Fleiss, Cohen and Everitt's formula gives 0.127 for this table. CR2 scales it by sqrt(50 / 49)."""
    cells = TABLE.model_dump(exclude={"unjudged"})
    _, kappa = estimates([Tally(**{cell: 1}) for cell, n in cells.items() for _ in range(n)])
    assert kappa.influence.spread.error == pytest.approx(0.127 * (50 / 49) ** 0.5, abs=5e-4)


def test_a_judge_that_never_errs_or_never_varies_is_still_uncertain():
    perfect = measure([Tally(true_accepts=3, true_rejects=2)] * 6).kappa
    assert perfect.interval[0] < perfect.value == perfect.interval[1] == 1
    constant = measure([Tally(true_accepts=3, false_accepts=2)] * 6).kappa
    assert constant.interval[0] < constant.value == 0 < constant.interval[1]


def test_figures_without_a_denominator_are_null():
    one_sided = measure([Tally(false_accepts=1, true_rejects=3)])
    assert one_sided.kappa is one_sided.false_reject is None
    unjudged = measure(tally([("a", "WRONG", None), ("a", "CORRECT", None)]))
    assert (unjudged.unjudged, unjudged.false_accept, unjudged.false_reject) == (2, None, None)


def test_repeated_verdicts_give_their_majority():
    assert list(map(verdict_of, (2 / 3, 1 / 3, 0.5, None))) == ["CORRECT", "WRONG", None, None]


def test_kappas_interval_covers_the_truth_with_ten_cases():
    """With balanced references and errors in one answer of five, kappa is 0.6."""
    chance, covered = random.Random(0), 0
    for _ in range(400):
        errors = [chance.betavariate(6, 24) for _ in range(10)]
        cells = ("true_accepts", "true_rejects", "false_accepts", "false_rejects")
        drawn = [chance.choices(cells, (1 - e, 1 - e, e, e), k=40) for e in errors]
        low, high = measure([Tally(**{c: case.count(c) for c in cells}) for case in drawn]).kappa.interval
        covered += low <= 0.6 <= high
    assert 0.92 <= covered / 400 <= 0.98
