"""How long work tells its caller how far it has come."""

from collections.abc import Callable

StepProgress = Callable[[str, float], None]  # the step in words, and the share of all that is done
