import pytest
from scipy.special import stdtr, stdtrit

from memrepro.scoring.intervals import two_sided_tail, upper_quantile


@pytest.mark.parametrize("freedom", [1, 1.3, 4, 8.2, 30, 499, 20_000])
def test_the_distribution_equals_scipys(freedom):
    for t in (0, 1e-6, 0.5, -1.7, 1.75, 2.3, 9, 400):
        assert two_sided_tail(t, freedom) == pytest.approx(2 * stdtr(freedom, -abs(t)), rel=1e-8)
    for probability in (0.8, 0.975, 0.9999):
        assert upper_quantile(probability, freedom) == pytest.approx(stdtrit(freedom, probability), rel=1e-8)
