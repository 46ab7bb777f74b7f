"""Tables with one edge in each row. Python's CSV reader splits them, with one delimiter for the whole file."""

import csv
import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import networkx

MOST_UNNAMED_COLUMNS = 4
"""These could be two nodes, a weight and a time. More columns without a header suggest an adjacency matrix."""
_HEADERS = (("source", "target"), ("from", "to"), ("src", "dst"), ("u", "v"), ("i", "j"))
"""The names that the two columns of nodes may have. If a header has several of these pairs, the first counts."""
_NUMBER = re.compile(r"\d+(\.\d+)?([eE]\+?\d\d?)?", re.ASCII)
_WEIGHT = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?", re.ASCII)
_MARKED = re.compile(r"\s*(%|#(?![A-Z/0]+[!?]|N/A))")
"""Matches a line that starts with a comment's mark, but not with a spreadsheet's error such as #N/A."""
_PLAIN_COMMENT = re.compile(r"[#%]+(\s.*|[^\s,;]*)")
"""Matches a marked line that cannot be an edge: a space follows the mark, or it is a single word."""
_NETWORKX_DATA = re.compile(r"(?<=[\s,;])\{('.*)?\}\s*$")
_NETWORKX_TUPLE = re.compile(r"\([^()]*\)")
_QUOTED = re.compile(r'"[^"]*"')
_MISSING = re.compile(r"|#[A-Z/0]+[!?]|#N/A|-\d*|NA|N/A|NaN|nan|NULL|null|None")
_HEAD_THEM = "List one edge on a line, and head its two columns source and target"


class _Line(NamedTuple):
    number: int
    text: str
    fields: list[str]

    def refusal(self, cause: str) -> ValueError:
        return ValueError(f"line {self.number} {cause}: {self.text[:40]!r}")


def read_edge_list(text: str) -> tuple[Any, tuple[int, int]]:
    """Returns a networkx graph, and the indices of the two columns that held its nodes.

    Numbered nodes are in rising order, and named ones as they first come.
    """
    texts = re.split(r"\r\n?|\n", unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " "))
    if re.match(r"%\s*bip\b", text):  # KONECT's mark
        raise ValueError("is bipartite, and numbers each side from 1. Give the two sides different numbers")
    if text.lower().startswith("%%matrixmarket"):
        raise ValueError(
            "is a Matrix Market file. In Python, convert it with "
            "networkx.write_graphml(networkx.Graph(scipy.io.mmread(FILE)), 'graph.graphml'), which numbers nodes from 0"
        )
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
    has_data = any(len(line.fields) > max(columns) + 1 for line in lines)
    graph.add_edges_from(edges, **({"weight": None} if has_data else {}))
    return graph, columns


def _split(texts: list[str]) -> list[_Line]:
    """Splits the lines of a file into fields, and returns those that are not empty."""
    rows = [_without_networkx_syntax(text).rstrip("\t;, ").lstrip(" ") for text in texts]
    delimiter = _delimiter(rows)
    if delimiter == " ":
        rows = [row.replace("\t", " ").lstrip() for row in rows]
    reader = csv.reader(rows, delimiter=delimiter, skipinitialspace=True, strict=True)
    lines = []
    try:
        for row in reader:
            fields = [re.sub(r"^'(.*)'$", r"\1", field.strip()) for field in row]
            if delimiter == " " and "#" in fields:  # a comment at the end of the line
                fields = fields[: fields.index("#")]
            while fields and not fields[-1]:
                fields.pop()
            if fields:
                lines.append(_Line(reader.line_num, texts[reader.line_num - 1].strip(), fields))
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} cannot be read as CSV: {error}") from None
    return lines


def _without_networkx_syntax(text: str) -> str:
    """Drops the dict of data with which networkx ends a line, and quotes nodes that it writes as tuples."""
    text = _NETWORKX_DATA.sub("", text)
    return _NETWORKX_TUPLE.sub(r'"\g<0>"', text) if text.startswith("(") else text


def _delimiter(rows: list[str]) -> str:
    """Returns the first of tab, semicolon and comma that most rows have outside quotes, or else the space."""
    unquoted = [_QUOTED.sub("", row) for row in rows if row]
    return next((mark for mark in "\t;," if 2 * sum(mark in row for row in unquoted) > len(unquoted)), " ")


def _below_header(lines: list[_Line]) -> tuple[list[_Line], tuple[int, int]]:
    """Skips any title and header. Returns the lines that hold edges, and the indices of the two columns of nodes."""
    for index, line in enumerate(lines[:20]):
        words = [field.lower() for field in line.fields]
        for first, second in _HEADERS:
            if {first, second} <= {*words} and (len(first) > 1 or index == 0):
                _refuse_unheaded_columns(line, lines[index + 1 :])
                return lines[index + 1 :], (words.index(first), words.index(second))
        if any(map(_is_number, words[:2])):
            break
    if not lines:
        return lines, (0, 1)
    if len(lines[-1].fields) > MOST_UNNAMED_COLUMNS:
        raise lines[-1].refusal(f"has many columns. {_HEAD_THEM}")
    start = next((index for index, line in enumerate(lines) if _may_be_an_edge(line)), len(lines))
    if not _mostly_numbers([line.fields[:2] for line in lines[start:]]):
        _refuse_doubtful_names(lines)
        return lines, (0, 1)
    if start and len(lines[start].fields) > 2:
        header = lines[start - 1]
        if not header.fields[0]:  # as pandas and R head the rows' numbers
            return lines[start:], (1, 2)
        if header.fields[0].lower() in ("id", "index"):
            raise header.refusal(f"starts with a column that may hold nodes or number the rows. {_HEAD_THEM}")
        if lines[start].text.startswith('"') and len(header.fields) > 1:  # as R writes a row's name
            _refuse_unheaded_columns(header, lines[start:])
    return lines[start:], (0, 1)


def _refuse_doubtful_names(lines: list[_Line]) -> None:
    """Refuses named nodes without a header, unless the first line is plainly an edge and both columns hold names."""
    if not {*lines[0].fields[:2]} & {field for line in lines[1:] for field in line.fields[:2]}:
        raise lines[0].refusal("may be a header or two named nodes. Head the two columns source and target")
    for column in zip(*(line.fields[:2] for line in lines), strict=False):
        if all(map(_is_number, column)):
            raise lines[0].refusal(f"has a name and a number, which may be no two nodes. {_HEAD_THEM}")


def _refuse_marked_edges(texts: list[str], preamble: int, numbered: bool) -> None:
    """Refuses a line below the first `preamble` lines that starts with # or %, and yet may be an edge."""
    for number, text in enumerate(map(str.strip, texts[preamble:]), preamble + 1):
        struck_out = numbered and text[1:2].isdecimal()
        if _MARKED.match(text) and not struck_out and not _PLAIN_COMMENT.fullmatch(text):
            raise _Line(number, text, []).refusal(
                "may be a comment or an edge. Put a space after a comment's mark, or quote the name"
            )


def _is_number(field: str) -> bool:
    """Whether the field is a whole number from 0 up, which may be written as 1.0e+00, as `numpy.savetxt` does."""
    return bool(_NUMBER.fullmatch(field)) and Decimal(field) == int(Decimal(field))


def _mostly_numbers(pairs: list[list[str]]) -> bool:
    """Whether at least half of the pairs are two numbers. Any other pair is then a mistake, and not named nodes."""
    return 2 * sum(all(map(_is_number, pair)) for pair in pairs) >= max(len(pairs), 1)


def _may_be_an_edge(line: _Line) -> bool:
    """Whether the line may join numbered nodes. Any other line above the first edge is a title or a header."""
    return line.fields[0][:1].isdecimal() or (len(line.fields) > 1 and _is_number(line.fields[1]))


def _pair(line: _Line, columns: tuple[int, int]) -> list[str]:
    if len(line.fields) <= max(columns) or any(_MISSING.fullmatch(line.fields[column]) for column in columns):
        raise line.refusal("is not two nodes. List one edge on a line")
    return [line.fields[column] for column in columns]


def _refuse_unheaded_columns(header: _Line, lines: list[_Line]) -> None:
    """Refuses a repeated header, and a line with more fields than the header, whose nodes may be shifted."""
    for line in lines:
        if line.fields == header.fields:
            raise line.refusal("repeats the header. Keep one table in the file")
        if len(line.fields) > len(header.fields):
            raise line.refusal(
                f"has {len(line.fields)} columns, but the header has {len(header.fields)}. "
                "Head every column, and quote names that have spaces"
            )


def _refuse_adjacency(lines: list[_Line]) -> None:
    """Refuses lines that seem to list each node's neighbours, or to be the rows of an adjacency matrix."""
    width = len(lines[0].fields)
    for line in lines:
        if len(line.fields) != width:
            raise line.refusal(f"has {len(line.fields)} columns, but the first edge has {width}")
    if width == 2:
        return
    listed = {(line.fields[0], other) for line in lines for other in line.fields[1:]}
    if len(listed) == len(lines) * (width - 1) and all(pair[::-1] in listed for pair in listed):
        raise lines[0].refusal(f"seems to list all of a node's neighbours. {_HEAD_THEM}")
    if len(lines) == width and all(
        _is_number(field) and Decimal(field) < 2 for line in lines for field in line.fields
    ):
        raise lines[0].refusal(f"seems to be a row of a matrix. {_HEAD_THEM}")


def _refuse_further_names(lines: list[_Line]) -> None:
    """Refuses a third name after two named nodes, since it may be another node or the rest of a name."""
    for line in lines:
        named = not all(map(_is_number, line.fields[:2]))
        if named and not all(_WEIGHT.fullmatch(field) for field in line.fields[2:]):
            raise line.refusal(f"has more than two names. Quote those that have spaces. {_HEAD_THEM}")


def _refuse_counts(first: _Line, edges: list[list[int]]) -> None:
    """Refuses a first line whose two numbers seem to count the nodes and edges of the lines below it."""
    (node_count, edge_count), *rest = edges
    nodes = {node for edge in rest for node in edge}
    counts_nodes = len(rest) > 1 and node_count in (len(nodes), max(nodes))
    if counts_nodes and edge_count in (len(rest), len({frozenset(edge) for edge in rest})):
        raise first.refusal(
            "seems to count the nodes and edges. Put # before it or, if it is an edge, move it further down"
        )
