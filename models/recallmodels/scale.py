"""The range that ratings lie in."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """Ratings lie in [low, high]. `step` only sets how predictions are rounded.

    >>> Scale.parse("0.5,5,0.5")
    Scale(low=0.5, high=5.0, step=0.5)
    """

    low: float = 1.0
    high: float = 5.0
    step: float = 1.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.span) and 0 < self.step <= self.span):
            raise ValueError(f"scale {self} needs LOW < HIGH and 0 < STEP <= HIGH - LOW")

    @classmethod
    def parse(cls, text: str) -> Scale:
        """Read `LOW,HIGH[,STEP]`."""
        parts = text.split(",")
        if len(parts) not in (2, 3):
            raise ValueError(f"scale {text!r} is not LOW,HIGH[,STEP], such as 0.5,5,0.5")
        return cls(*map(float, parts))

    @property
    def span(self) -> float:
        return self.high - self.low

    def refusal(self, rating: float) -> ValueError:
        """The error for a rating that lies outside."""
        return ValueError(
            f"rating {rating:g} is outside the scale {self}; give the Scale that the ratings use"
        )

    def __str__(self) -> str:
        return f"{self.low:.15g},{self.high:.15g},{self.step:.15g}"
