"""How many examples a Hypothesis test runs. KERNSPEC_HUNT=20 runs twenty times as many."""

import os

from hypothesis import HealthCheck, Phase, settings

HUNT = int(os.environ.get("KERNSPEC_HUNT", "1"))


def examples(count: int, shrink: bool = True) -> settings:
    return settings(
        max_examples=count * HUNT,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
    )
