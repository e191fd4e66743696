"""Lets requests work side by side."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):  # noqa: N801
    """As `functools.cached_property`, which in Python 3.11 has one lock for all instances: there, one person's slow
    question would hold up everyone's."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:
            return self  # type: ignore[return-value]  # as tools expect that inspect the class
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
