"""95% confidence intervals for a pass rate, and for a paired difference of two pass rates."""

import math
from dataclasses import dataclass
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


def compute_wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval, which remains valid at rates of 0% and 100%.

    Args:
        passed: The number of successes.
        total: The number of trials.
    """
    if not total:
        return 0.0, 1.0
    centre = passed + Z**2 / 2
    margin = Z * math.sqrt(passed * (total - passed) / total + Z**2 / 4)
    low, high = ((centre + side * margin) / (total + Z**2) for side in (-1, 1))
    return low if passed else 0.0, high if passed < total else 1.0  # exact, despite rounding


@dataclass(frozen=True)
class Comparison:
    """A paired comparison of two solvers. Only discordant pairs are evidence of a difference.

    Args:
        new: The name of the solver under test.
        old: The name of the baseline.
        total: The number of tasks on which both have a score.
        wins: The number of tasks that only `new` passed.
        losses: The number of tasks that only `old` passed.
    """

    new: str
    old: str
    total: int
    wins: int
    losses: int

    @property
    def gain(self) -> float:
        """The pass rate of `new` minus that of `old`."""
        return (self.wins - self.losses) / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """The Bonett-Price 95% confidence interval of `gain`, which adds a win and a loss."""
        n = self.total + 2
        won, lost = (self.wins + 1) / n, (self.losses + 1) / n
        margin = Z * math.sqrt((won + lost - (won - lost) ** 2) / n)
        return max(won - lost - margin, -1.0), min(won - lost + margin, 1.0)

    @property
    def verdict(self) -> str:
        low, high = self.interval
        return "better" if low > 0 else "worse" if high < 0 else "no clear difference"

    def __repr__(self) -> str:
        # The verdict depends on the sign of each bound, so neither is rounded to zero.
        low, high = (round(100 * bound) or float(f"{100 * bound:.1g}") for bound in self.interval)
        return (
            f"{self.new} against {self.old}: {self.verdict}.\n{round(100 * self.gain):+} points "
            f"(95% confidence interval {low:+} to {high:+}); "
            f"won {self.wins} and lost {self.losses} of {self.total} tasks."
        )
