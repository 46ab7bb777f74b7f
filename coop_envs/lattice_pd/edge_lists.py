"""Tables with one edge in each row. Python's CSV reader splits them, with one delimiter for the whole file."""

import csv
import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

MOST_UNNAMED_COLUMNS = 4
"""Two nodes, a weight and a time. More suggest an adjacency matrix."""
_HEADERS = (("source", "target"), ("from", "to"), ("src", "dst"), ("u", "v"))
"""Where a header has several, the first of these names the nodes."""
_NUMBER = re.compile(r"\d+(\.\d+)?([eE]\+?\d\d?)?", re.ASCII)
_WEIGHT = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?", re.ASCII)
_MARKED = re.compile(r"\s*(%|#(?![A-Z/0]+[!?]|N/A))")
"""A line that starts as a comment does, and not with a spreadsheet's error."""
_PLAIN_COMMENT = re.compile(r"[#%]+(\s.*|[^\s,;]*)")
"""A marked line that cannot be an edge: a space follows the mark, or it is a single word."""
_NETWORKX_DATA = re.compile(r"(?<=[\s,;])\{('.*)?\}\s*$")
_NETWORKX_TUPLE = re.compile(r"\([^()]*\)")
_QUOTED = re.compile(r'"[^"]*"')
_MISSING = re.compile(r"|#[A-Z/0]+[!?]|#N/A|-\d*|NA|N/A|NaN|nan|NULL|null|None")
_HEAD_THEM = "List one edge on a line, and head its two columns source and target"


class _Line(NamedTuple):
    number: int
    text: str
    cells: list[str]

    def refusal(self, cause: str) -> ValueError:
        return ValueError(f"line {self.number} {cause}: {self.text[:40]!r}")


def read_edge_list(text: str) -> Any:
    """Returns a networkx graph, with numbered nodes in rising order and named ones as they first come."""
    import networkx

    texts = re.split(r"\r\n?|\n", unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " "))
    all_lines = _split(["" if _MARKED.match(line) else line for line in texts])
    lines, columns = _below_header(all_lines)
    if not lines:
        raise ValueError("has no line with two nodes")
    pairs = [_pair(line, columns) for line in lines]
    has_header = len(lines) < len(all_lines)
    if not has_header:  # nothing says that further columns are the edges' data
        _refuse_adjacency(lines)
        _refuse_further_names(lines)
    numbered = _mostly_numbers(pairs)
    first_edge = lines[0].number if numbered else 0
    header = all_lines[-len(lines) - 1].number if has_header else 0
    _refuse_marked_edges(texts, header or first_edge, numbered)
    for line, pair in zip(lines, pairs, strict=True):
        if numbered and not all(map(_is_number, pair)):
            raise line.refusal("is not two node numbers")
    edges: list[Any] = [[int(Decimal(node)) for node in pair] for pair in pairs] if numbered else pairs
    graph = networkx.Graph()
    if numbered:
        _refuse_counts(lines[0], edges)
        graph.add_nodes_from(sorted({node for edge in edges for node in edge}))
    has_data = any(len(line.cells) > max(columns) + 1 for line in lines)
    graph.add_edges_from(edges, **({"weight": None} if has_data else {}))
    return graph


def _split(texts: list[str]) -> list[_Line]:
    """The lines that have any cells."""
    rows = [_without_networkx_syntax(text).rstrip("\t;, ").lstrip(" ") for text in texts]
    delimiter = _delimiter(rows)
    if delimiter == " ":
        rows = [row.replace("\t", " ").lstrip() for row in rows]
    reader = csv.reader(rows, delimiter=delimiter, skipinitialspace=True, strict=True)
    lines = []
    try:
        for row in reader:
            cells = [re.sub(r"^'(.*)'$", r"\1", cell.strip()) for cell in row]
            if delimiter == " " and "#" in cells:  # a comment at the end of the line
                cells = cells[: cells.index("#")]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                lines.append(_Line(reader.line_num, texts[reader.line_num - 1].strip(), cells))
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} cannot be read as CSV: {error}") from None
    return lines


def _without_networkx_syntax(text: str) -> str:
    """networkx ends each line with a dict of the edge's data, and does not quote its lattices' nodes (0, 1)."""
    text = _NETWORKX_DATA.sub("", text)
    return _NETWORKX_TUPLE.sub(r'"\g<0>"', text) if text.startswith("(") else text


def _delimiter(rows: list[str]) -> str:
    """The first of tab, semicolon and comma that most rows have outside quotes, or else the space."""
    unquoted = [_QUOTED.sub("", row) for row in rows if row]
    return next((mark for mark in "\t;," if 2 * sum(mark in row for row in unquoted) > len(unquoted)), " ")


def _below_header(lines: list[_Line]) -> tuple[list[_Line], tuple[int, int]]:
    """The lines that hold edges, and the columns of their two ends."""
    for index, line in enumerate(lines[:20]):
        words = [cell.lower() for cell in line.cells]
        for first, second in _HEADERS:
            if {first, second} <= {*words} and (len(first) > 1 or index == 0):
                _refuse_unheaded_columns(line, lines[index + 1 :])
                return lines[index + 1 :], (words.index(first), words.index(second))
        if any(map(_is_number, words[:2])):
            break
    if not lines:
        return lines, (0, 1)
    if len(lines[-1].cells) > MOST_UNNAMED_COLUMNS:
        raise lines[-1].refusal(f"has many columns. {_HEAD_THEM}")
    start = next((index for index, line in enumerate(lines) if _may_be_an_edge(line)), len(lines))
    if not _mostly_numbers([line.cells[:2] for line in lines[start:]]):
        _refuse_doubtful_names(lines)
        return lines, (0, 1)
    if start and len(lines[start].cells) > 2:
        header = lines[start - 1]
        if not header.cells[0]:  # as pandas and R head the rows' numbers
            return lines[start:], (1, 2)
        if header.cells[0].lower() in ("id", "index"):
            raise header.refusal(f"starts with a column that may hold nodes or number the rows. {_HEAD_THEM}")
        if lines[start].text.startswith('"') and len(header.cells) > 1:  # as R writes a row's name
            _refuse_unheaded_columns(header, lines[start:])
    return lines[start:], (0, 1)


def _refuse_doubtful_names(lines: list[_Line]) -> None:
    """Named nodes need a header, unless the first line is plainly an edge and both columns hold names."""
    if not {*lines[0].cells[:2]} & {cell for line in lines[1:] for cell in line.cells[:2]}:
        raise lines[0].refusal("may be a header or two named nodes. Head the two columns source and target")
    for column in zip(*(line.cells[:2] for line in lines), strict=False):
        if all(map(_is_number, column)):
            raise lines[0].refusal(f"has a name and a number, which may be no two nodes. {_HEAD_THEM}")


def _refuse_marked_edges(texts: list[str], preamble: int, numbered: bool) -> None:
    """Below the first `preamble` lines, one that starts with # or % may be an edge whose first name does."""
    for number, text in enumerate(map(str.strip, texts[preamble:]), preamble + 1):
        struck_out = numbered and text[1:2].isdecimal()
        if _MARKED.match(text) and not struck_out and not _PLAIN_COMMENT.fullmatch(text):
            raise _Line(number, text, []).refusal(
                "may be a comment or an edge. Put a space after a comment's mark, or quote the name"
            )


def _is_number(cell: str) -> bool:
    """A whole one from 0 up, though it may be written as `numpy.savetxt` writes it."""
    return bool(_NUMBER.fullmatch(cell)) and Decimal(cell) == int(Decimal(cell))


def _mostly_numbers(pairs: list[list[str]]) -> bool:
    """Then any other pair is a mistake, and no named node."""
    return 2 * sum(all(map(_is_number, pair)) for pair in pairs) >= max(len(pairs), 1)


def _may_be_an_edge(line: _Line) -> bool:
    """Of numbered nodes. Any other line above the first edge is a title or a header."""
    return line.cells[0][:1].isdecimal() or (len(line.cells) > 1 and _is_number(line.cells[1]))


def _pair(line: _Line, columns: tuple[int, int]) -> list[str]:
    if len(line.cells) <= max(columns) or any(_MISSING.fullmatch(line.cells[column]) for column in columns):
        raise line.refusal("is not two nodes. List one edge on a line")
    return [line.cells[column] for column in columns]


def _refuse_unheaded_columns(header: _Line, lines: list[_Line]) -> None:
    """R heads no column of row names, and a name with a space fills two columns. Either shifts the nodes."""
    for line in lines:
        if line.cells == header.cells:
            raise line.refusal("repeats the header. Keep one table in the file")
        if len(line.cells) > len(header.cells):
            raise line.refusal(
                f"has {len(line.cells)} columns, but the header has {len(header.cells)}. "
                "Head every column, and quote names that have spaces"
            )


def _refuse_adjacency(lines: list[_Line]) -> None:
    """A list of each node's neighbours, or a matrix."""
    width = len(lines[0].cells)
    for line in lines:
        if len(line.cells) != width:
            raise line.refusal(f"has {len(line.cells)} columns, but the first edge has {width}")
    if width == 2:
        return
    listed = {(line.cells[0], other) for line in lines for other in line.cells[1:]}
    if len(listed) == len(lines) * (width - 1) and all(pair[::-1] in listed for pair in listed):
        raise lines[0].refusal(f"seems to list all of a node's neighbours. {_HEAD_THEM}")
    if len(lines) == width and all(
        _is_number(cell) and Decimal(cell) < 2 for line in lines for cell in line.cells
    ):
        raise lines[0].refusal(f"seems to be a row of a matrix. {_HEAD_THEM}")


def _refuse_further_names(lines: list[_Line]) -> None:
    """After two named nodes, a third name may as well be a node, or the rest of one."""
    for line in lines:
        named = not all(map(_is_number, line.cells[:2]))
        if named and not all(_WEIGHT.fullmatch(cell) for cell in line.cells[2:]):
            raise line.refusal(f"has more than two names. Quote those that have spaces. {_HEAD_THEM}")


def _refuse_counts(first: _Line, edges: list[list[int]]) -> None:
    (node_count, edge_count), *rest = edges
    nodes = {node for edge in rest for node in edge}
    counts_nodes = len(rest) > 1 and node_count in (len(nodes), max(nodes))
    if counts_nodes and edge_count in (len(rest), len({frozenset(edge) for edge in rest})):
        raise first.refusal(
            "seems to count the nodes and edges. Put # before it or, if it is an edge, move it further down"
        )
