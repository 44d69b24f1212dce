"""Lays out the cells of an HTML table as Markdown."""

from collections.abc import Iterator

from selectolax.lexbor import LexborNode

Cell = list[str]
"""Its blocks of Markdown."""

_WIDEST_SPAN = 50
_LONGEST_REPEATED = 200


def rows_of(table: LexborNode) -> list[list[LexborNode]]:
    """The cells in each row of a table, of a group of rows, or of a row."""
    if table.tag == "tr":
        cells = [cell for cell in table.iter() if cell.tag in ("td", "th")]
        return [cells] if cells else []
    groups = (child for child in table.iter() if child.tag in ("thead", "tbody", "tfoot", "tr"))
    return [row for group in groups for row in rows_of(group)]


def is_header(row: list[LexborNode]) -> bool:
    group = row[0].parent and row[0].parent.parent
    if group is not None and group.tag == "thead":
        return True
    return row[-1].tag == "th" and all(cell.tag == "th" or not cell.text().strip() for cell in row)


def is_layout(table: LexborNode, rows: list[list[LexborNode]]) -> bool:
    """Whether a table only arranges blocks, which Markdown's cells would put in one line."""
    if not rows or table.attrs.get("role") == "presentation":
        return True
    if all(len(row) == 1 for row in rows) and (not is_header(rows[0]) or table.css_first("pre")):
        return True
    has_header = len(rows) > 1 and len(rows[0]) > 1 and is_header(rows[0])
    return any(node.mem_id != table.mem_id for node in table.css("h1, h2" if has_header else "h1, h2, table"))


def grid_of(rows: list[list[tuple[LexborNode, Cell]]]) -> list[list[Cell]]:
    """Each cell in its column. A short one is repeated wherever it spans, so that a row can be read alone."""
    grid = []
    spanning: dict[int, tuple[int, Cell]] = {}
    for number, row in enumerate(rows):
        spanning = {column: span for column, span in spanning.items() if span[0] > number}
        placed, column = {column: cell for column, (_, cell) in spanning.items()}, 0
        for node, cell in row:
            while column in placed:
                column += 1
            attributes = node.attributes
            height = _span(attributes.get("rowspan"))
            is_title = len(row) == 1 and node.tag == "th"
            repeated = cell * (sum(map(len, cell)) <= _LONGEST_REPEATED and not is_title)
            for each in [cell, *[repeated] * (min(_span(attributes.get("colspan")), _WIDEST_SPAN) - 1)]:
                placed[column] = each
                if height > 1 and column < _WIDEST_SPAN:
                    spanning[column] = number + height, each * (sum(map(len, each)) <= _LONGEST_REPEATED)
                column += 1
        grid.append([placed.get(column, []) for column in range(max(placed) + 1)])
    return grid


def table_blocks(grid: list[list[Cell]], *, has_header: bool) -> Iterator[str]:
    """A Markdown table. Where cells hold code blocks, each cell stands under its header instead."""
    header, rows = (grid[0], grid[1:]) if has_header else ([], grid)
    if rows and any("```" in block and "\n" in block for row in grid for cell in row for block in cell):
        names = [_in_one_line(cell).replace("**", "") for cell in header]
        for row in rows:
            for column, cell in enumerate(row):
                if cell and column < len(names) and names[column]:
                    yield f"**{names[column]}**"
                yield from cell
    elif any(map(any, grid)):
        width = max(map(len, grid))
        lines = [header + [[]] * (width - len(header)), [["---"]] * width, *filter(any, rows)]
        yield "\n".join(f"| {' | '.join(map(_in_one_line, line))} |" for line in lines)


def nested_blocks(grid: list[list[Cell]]) -> Iterator[str]:
    """A table within a cell, which Markdown lacks, as a line for each row."""
    for row in filter(any, grid):
        blocks = [block for cell in row for block in cell]
        yield from blocks if any("\n" in block for block in blocks) else ["; ".join(map(" ".join, row))]


def _in_one_line(cell: Cell) -> str:
    text = "\n".join(cell)
    if "```" in text and "\n" in text:
        # Outside its fence, code would be read as markup.
        text = text.replace("`", "").replace("<", "&lt;").replace("](", "]\\(")
    text = text.removeprefix("\\") if text.startswith(("\\-", "\\+", "\\#", "\\>", "\\=", "\\|")) else text
    return text.replace("  \n", "\n").replace("\n", "<br>").replace("|", "\\|")


def _span(value: str | None) -> int:
    return max(1, int(value)) if value and value.isdecimal() and len(value) < 6 else 1
