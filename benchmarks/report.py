"""One measured row, and how a run's rows are printed."""

from dataclasses import dataclass


def _figure(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.4g}"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    reference: float | None
    unit: str
    goal: str = ""
    against: str = ""

    @property
    def ratio(self) -> float | None:
        """Above 1, ours is better: rates (a unit ending in /s) rise, and costs fall."""
        if self.reference is None:
            return None
        is_rate = self.unit.endswith("/s")
        return self.ours / self.reference if is_rate else self.reference / self.ours

    def __str__(self) -> str:
        line = f"{self.work}: {_figure(self.ours)} {self.unit}"
        if self.ratio is not None:
            line += f"; {self.against or 'reference'} {_figure(self.reference)}"
            line += f"; ratio {self.ratio:.2f}"
        return line + (f" (goal: {self.goal})" if self.goal else "")
