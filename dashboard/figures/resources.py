"""What the height of a bar measures."""

from dataclasses import dataclass

from serfboard.dashboard.components.words import count, number, size

_TITLES = {"cores": "Cores", "gpus": "GPUs", "memory": "Memory", "pe": "Parallel environments"}
_NOUNS = {"cores": "core", "gpus": "GPU", "pe": "core"}


@dataclass(frozen=True)
class Resource:
    name: str = "cores"
    level: str = "host"
    """Whose it is: each host's, the cluster's, or each parallel environment's (`pe`)."""

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name)

    @property
    def unit(self) -> str:
        return f"{_NOUNS[self.name]}s" if self.name in _NOUNS else self.name

    def figure(self, amount: float) -> str:
        return size(amount) if self.name == "memory" else number(amount)

    def amount(self, amount: float) -> str:
        if self.name in _NOUNS:
            return count(round(amount, 1), _NOUNS[self.name])
        return size(amount) if self.name == "memory" else f"{number(amount)} {self.name}"
