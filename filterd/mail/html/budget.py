"""How much work the layout of HTML may take. It is counted, not timed, so results repeat."""

_STEPS_PER_BYTE = 4
_LEAST_STEPS, _MOST_STEPS = 2000, 450_000


class OverBudgetError(Exception):
    pass


class Budget:
    """A step is about a microsecond. One budget can serve all the parts of a message."""

    def __init__(self, size: int) -> None:
        self.left: float = min(_LEAST_STEPS + _STEPS_PER_BYTE * size, _MOST_STEPS)

    def spend(self, steps: float) -> None:
        if steps > self.left:  # what is left may still pay for something cheaper
            raise OverBudgetError
        self.left -= steps
