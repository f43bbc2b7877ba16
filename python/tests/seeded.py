"""Hypothesis's settings for tests in which each example may cost a compile."""

from hypothesis import HealthCheck, Phase, settings


def seeded_examples(count):
    """The same examples in every run, and no shrinking."""
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
