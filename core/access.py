"""Who is asking, and what their roles let them see and do."""

import getpass
import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Visibility:
    """How much of the scheduler's data someone sees by name. People with equal sights can share answers."""

    user: str | None = None
    projects: frozenset[str] = frozenset()
    all_usage: bool = False
    all_jobs: bool = False


@dataclass(frozen=True)
class Viewer:
    name: str
    admin: bool = False
    support: bool = False
    finance: bool = False
    leads: frozenset[str] = frozenset()
    """Projects."""
    signed_in: bool = True
    """Whether the books and the audit log can take their name. Otherwise they only read."""

    @property
    def visibility(self) -> Visibility | None:
        """None where nothing is hidden, not even the books."""
        if self.admin:
            return None
        return Visibility(all_jobs=True) if self.support else Visibility(self.name, self.leads, all_usage=self.finance)

    @property
    def sees_all_jobs(self) -> bool:
        """And with them the logs: their paths, their lines and what is wrong with them."""
        return self.admin or self.support

    @property
    def sees_money(self) -> bool:
        return self.admin or self.finance

    @property
    def sees_all_usage(self) -> bool:
        return self.sees_all_jobs or self.finance

    @property
    def keeps_books(self) -> bool:
        """Whether they may close months and give credits."""
        return self.sees_money and self.signed_in

    @property
    def is_plain(self) -> bool:
        return not (self.sees_all_usage or self.leads)

    @property
    def roles(self) -> list[str]:
        held = {"administrator": self.admin, "support": self.support, "finance": self.finance}
        return [role for role, holds in (held | {"project lead": bool(self.leads)}).items() if holds] or ["user"]


ANYONE = Viewer("(anyone)", admin=True, signed_in=False)
"""Where there is no sign-in: sees everything and changes nothing."""


def login_name() -> str:
    """Of whoever started this process."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
