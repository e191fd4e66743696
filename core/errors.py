"""Errors that a user can cause. Each message names the place, the cause and the cure."""

from collections.abc import Iterable
from difflib import get_close_matches


class SerfboardError(Exception):
    """Shown as its message alone, with no traceback."""

    exit_status = 1


class UsageError(SerfboardError):
    """A request that cannot be understood: an unknown view, key, period or option."""

    exit_status = 2


class LimitError(UsageError):
    """A request that is past a stated limit."""


class ForbiddenError(SerfboardError):
    """The viewer's roles do not allow it."""


class SettingsError(SerfboardError):
    """The settings file, or a file that it names, is wrong."""


class StoreError(SerfboardError):
    """The store is missing, damaged, too new or cannot be written."""


class SourceError(SerfboardError):
    """A whole source cannot be read. A single bad line is a reject, not an error."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the nearest spelling."""
    choices = list(known)
    if not choices:
        return f'unknown {kind} "{name}"; there is none yet'
    begun = [choice for choice in choices if choice.casefold().startswith(name.casefold())]
    nearest = begun if name and len(begun) == 1 else get_close_matches(name, choices, n=1)
    hint = f'; did you mean "{nearest[0]}"?' if nearest else "."
    return f'unknown {kind} "{name}"{hint} Choose from: {", ".join(choices)}'
