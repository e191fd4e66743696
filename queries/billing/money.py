"""The one place where money is rounded."""

from decimal import Decimal
from fractions import Fraction

from serfboard.periods import HOUR

QUANTITY_PLACES = 6


def rounded(value: Fraction, places: int) -> Decimal:
    """Half up. A negative half goes down, so that taking a charge back gives the same amount."""
    units = int(abs(value) * 10**places + Fraction(1, 2))
    return Decimal(f"{-units if value < 0 else units}e-{places}")


def hours(seconds: Decimal) -> Decimal:
    return rounded(Fraction(seconds) / HOUR, QUANTITY_PLACES)


def cost(seconds: Decimal, price: Decimal, places: int) -> Decimal:
    """From the exact seconds, not from the hours as printed."""
    return rounded(Fraction(seconds) * Fraction(price) / HOUR, places)


def places_of(value: Decimal) -> int:
    return max(0, -int(value.as_tuple().exponent))
