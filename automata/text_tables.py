"""Tables as plain text."""

from collections.abc import Iterable, Sequence


def aligned(rows: Iterable[Sequence[object]], *, left: bool = False) -> list[str]:
    """Return rows as lines of columns. All but the first are flush right, unless `left` is set."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if left:
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]
