"""Compares what a command prints with what the manual shows for it."""

import re

GAP = "..."
NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# Below this, a figure is a rounding error or a vanishing probability, and differs between processors.
NEGLIGIBLE = 1e-4
# The processor decides these, so any one of a group stands for the others. Past 100 dB, SQNR measures only rounding.
INTERCHANGEABLE = [r"\b(conv|winograd)\b", r"\b(scalar|avx\w+|neon\w*)\b", r"\b(\d{3}\.\d|inf) dB"]


def numbers_agree(shown, printed):
    """Whole numbers must be equal. Others may differ by 5%, or by one in their last digit."""
    if shown.isdigit() and printed.isdigit():
        return shown == printed
    a, b = float(shown), float(printed)
    last_digit = 0 if "e" in shown or "." not in shown else 10 ** -len(shown.partition(".")[2])
    return max(a, b) < NEGLIGIBLE or abs(a - b) <= max(0.05 * a, 1.01 * last_digit)


def line_agrees(shown, printed, timed):
    pieces = re.split(f"({re.escape(GAP)}|{NUMBER})", shown)
    wanted = [piece for piece in pieces if re.fullmatch(NUMBER, piece)]
    pattern = "".join(
        ".*?" if piece == GAP else f"({NUMBER})" if piece in wanted else re.escape(piece) for piece in pieces
    )
    found = re.fullmatch(pattern, printed)
    return bool(found) and (timed or all(map(numbers_agree, wanted, found.groups())))


def lines_agree(shown, printed, timed):
    if not shown:
        return not printed
    if shown[0] == GAP:
        return any(lines_agree(shown[1:], printed[skipped:], timed) for skipped in range(len(printed) + 1))
    return bool(printed) and line_agrees(shown[0], printed[0], timed) and lines_agree(shown[1:], printed[1:], timed)


def agrees(shown, printed, timed=False):
    """`...` stands for any text, or alone for any lines. Spacing is free, as are the numbers if `timed`."""

    def lines(text):
        for group in INTERCHANGEABLE:
            text = re.sub(group, "*", text)
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]

    return lines_agree(lines(shown), lines(printed), timed)
