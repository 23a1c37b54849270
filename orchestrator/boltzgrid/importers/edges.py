"""Edge lists: two DG names in each row."""

from itertools import dropwhile
from pathlib import Path

from boltzgrid.errors import InputError
from boltzgrid.importers.inputs import MAX_EDGES
from boltzgrid.importers.table import HEADER_SEARCH_ROWS, LABELS, Row, key, read_rows

_NOUNS = ("", "node", "bus", "dg", "unit", "gen", "generator", "id", "name")
_HEADINGS = [
    *(
        pair
        for first, second in (("from", "to"), ("source", "target"), ("src", "dst"), ("start", "end"))
        for noun in _NOUNS
        for pair in ((first + noun, second + noun), (noun + first, noun + second))
    ),
    ("source", "destination"),
    ("fbus", "tbus"),
    ("bus0", "bus1"),
]
# These could as well be names of DGs, and are taken for a header only if no other row holds them.
_DOUBTFUL_HEADINGS = [("node1", "node2"), ("nodea", "nodeb")]


def read_edges(path: Path) -> list[list[str]]:
    """The undirected edges, each once, in the file's order."""
    rows, _ = read_rows(path)
    rows, columns = _body(rows)
    edges: dict[frozenset[str], list[str]] = {}
    for row in rows:
        ends = row.filled if columns is None else [row.cells[c] for c in columns if c < len(row.cells)]
        if len(ends) == 3 and ends[2] == "{}":  # As NetworkX writes an edge without attributes.
            ends.pop()
        if len(ends) != 2 or not all(ends) or (columns and len(row.filled) > 2):
            raise InputError(
                f"{path}, line {row.line}: an edge is two names and nothing else, but this row holds "
                f"{row.filled[:6]}. Weights, delays and states of links go in the scenario's [network]."
            )
        if ends[0] == ends[1]:
            raise InputError(f"{path}, line {row.line}: joins {ends[0]!r} to itself. Remove the row.")
        edges.setdefault(frozenset(ends), ends)
        if len(edges) > MAX_EDGES:
            raise InputError(f"{path}: more than the limit of {MAX_EDGES:,} edges. Use a sparser graph.")
    if not edges:
        raise InputError(f"{path}: holds no edges. Write two names in each row, such as: G1,G2")
    return list(edges.values())


def _body(rows: list[Row]) -> tuple[list[Row], list[int] | None]:
    """The rows below any title and header, and the two columns that a header names."""
    body = [row for row in rows if not row.is_comment]
    for index, row in enumerate(body[:HEADER_SEARCH_ROWS]):
        keys = [key(cell) for cell in row.cells]
        for pair in _HEADINGS:
            if set(pair) <= set(keys):
                return _without_labels(body[index + 1 :], keys), [keys.index(heading) for heading in pair]
    # A lone cell at the top is a title, unless it names a DG: then it is half an edge.
    names = {cell for row in body if len(row.filled) > 1 for cell in row.cells}
    body = list(dropwhile(lambda row: len(row.filled) == 1 and row.filled[0] not in names, body))
    if len(body) > 1 and (first := tuple(map(key, body[0].filled))) in _DOUBTFUL_HEADINGS:
        are_names = any(key(cell) in first for row in body[1:] for cell in row.cells)
        return (body if are_names else body[1:]), None
    return body, None


def _without_labels(rows: list[Row], keys: list[str]) -> list[Row]:
    """Blank the columns that only label an edge."""
    labels = {column for column, heading in enumerate(keys) if heading in LABELS or heading == "edge"}
    for row in rows if labels else ():
        row.cells[:] = ["" if column in labels else cell for column, cell in enumerate(row.cells)]
    return rows
