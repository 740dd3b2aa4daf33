"""Lays notes out as the further columns of a table."""

from collections.abc import Iterator, Sequence

from netuq.model.logic.parts import Notes


def with_notes(headers: list[str], rows: Sequence[tuple[list[object], Notes]]) -> list[list[object]]:
    """A header and rows to write, with a column for each note. `Row.notes` reads them back in order."""
    columns: list[str] = []

    def places(notes: Notes) -> Iterator[int]:
        at = 0
        for header, _ in notes:
            if header in columns[at:]:
                at = columns.index(header, at)
            else:
                columns.insert(at, header)
            yield at
            at += 1

    # The fullest rows go first, since they show the order of the columns best.
    for _, notes in sorted(rows, key=lambda row: -len(row[1])):
        list(places(notes))
    grid: list[list[object]] = [[*headers, *columns]]
    for cells, notes in rows:
        texts = dict(zip(places(notes), (text for _, text in notes), strict=True))
        grid.append([*cells, *(texts.get(at, "") for at in range(len(columns)))])
    return grid
