"""One list of edges as a measurement of the true network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EdgeNoise:
    """The list may hold false edges, and lack true ones."""

    missing_rate: float = 0.1
    spurious_level: float = 0.01

    def __post_init__(self) -> None:
        if not 0 <= self.missing_rate < 1:
            raise ValueError(f"missing_rate must be in [0, 1), not {self.missing_rate}")
        if not 0 < self.spurious_level < 1:
            raise ValueError(f"spurious_level must be in (0, 1), not {self.spurious_level}")
