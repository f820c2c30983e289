"""Numbers as every view shows them. Rounding never hides a miss, a cost or an interval's sign."""

from skilleval_action.report.schema import Delta, Rate

MISSING = "–"
UNKNOWN = "unknown"


def percent(rate: float | None) -> str:
    if rate is None:
        return MISSING
    whole = round(rate * 100)
    return f"{min(max(whole, 1), 99) if 1e-9 < rate < 1 - 1e-9 else whole}%"


def points(delta: float, digits: int = 0) -> str:
    if abs(delta) < 1e-9:
        return "0"
    size = abs(delta) * 100
    text = f"{size:.{digits}f}" if size >= 1 else f"{max(size, 0.1):.1f}"
    return ("+" if delta > 0 else "−") + text


def bounds(delta: Delta) -> str:
    digits = 1 if points(delta.low) == points(delta.high) else 0
    return f"{points(delta.low, digits)} to {points(delta.high, digits)}"


def interval(delta: Delta | None) -> str:
    return f"{points(delta.delta)} ({bounds(delta)})" if delta else MISSING


def rate(value: Rate | None) -> str:
    if value is None:
        return MISSING
    return f"{percent(value.value)} ({percent(value.low)[:-1]} to {percent(value.high)[:-1]})"


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def spent(usd: float | None, known: float) -> str:
    """A cost or, where a part of it is unknown, the part that is known."""
    return f"at least {dollars(known)}" if usd is None and known >= 0.005 else dollars(usd)


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
