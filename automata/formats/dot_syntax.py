"""DOT text to nodes and edges, by Graphviz's own parser."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pygraphviz
from pygraphviz import graphviz as cgraph

from neuromata.automata.errors import NeuromataError, warn

HTML = "\x01"
"""Put before an HTML-like value, because pygraphviz returns it like any other string."""

_MAX_NESTING = 200
_LOCK = threading.Lock()
_TOKEN = re.compile(
    r"""(?P<skipped>"(?:[^"\\]|\\.)*+(?:"|\Z)|//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*\#[^\n]*)
    |(?P<html><(?:[^<>]++|<[^<>]*+>)*+>)|(?P<brace>[{}])|(?P<strict>\bstrict\b)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class DotGraph:
    """Nodes in the order named, with their attributes, and edges as (tail, head, label)."""

    attributes: dict[str, str]
    nodes: dict[str, dict[str, str]]
    edges: list[tuple[str, str, str]]


@contextmanager
def graphviz_session() -> Iterator[list[str]]:
    """Take turns at Graphviz, which has global state, and collect the lines it prints."""
    messages: list[str] = []
    with _LOCK, tempfile.TemporaryFile() as log:
        sys.stderr.flush()
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield messages
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            log.seek(0)
            messages += log.read().decode(errors="replace").splitlines()


def parse(text: str) -> DotGraph:
    marked, strict = _scan(text)
    graph = _parse(marked)
    if not graph.is_directed():
        raise NeuromataError("an undirected graph is no machine; write digraph and ->")
    if (
        strict
        and _parse(_scan(text, drop_strict=True)[0]).number_of_edges() > graph.number_of_edges()
    ):
        warn("a strict digraph keeps one edge between two states; remove 'strict' to keep all")
    # Straight through cgraph: pygraphviz's edge objects take five times as long.
    names = _attribute_names(graph, cgraph.AGNODE)
    nodes, edges = {}, []
    for node in _chain(lambda g, _: cgraph.agfstnode(g), cgraph.agnxtnode, graph.handle, None):
        values = ((name, cgraph.agget(node, name)) for name in names)
        tail = _name(node)
        nodes[tail] = {name.decode().lower(): value.decode() for name, value in values}
        for edge in _chain(cgraph.agfstout, cgraph.agnxtout, graph.handle, node):
            label = cgraph.agget(edge, b"label") or cgraph.agget(edge, b"xlabel") or b""
            ends = tail, _name(cgraph.aghead(edge))
            if cgraph.agget(edge, b"dir") == b"back":
                ends = ends[::-1]
            # An invisible edge without a label is there for the layout.
            if label or b"invis" not in (cgraph.agget(edge, b"style") or b""):
                edges.append((*ends, label.decode()))
    return DotGraph(dict(graph.graph_attr), nodes, edges)


def _name(node: Any) -> str:
    return str((cgraph.agnameof(node) or b"").decode())


def _parse(text: str) -> Any:
    graph = pygraphviz.AGraph()
    with graphviz_session() as messages:
        try:
            graph.from_string(text)
        except pygraphviz.DotError:
            graph = None
    causes = [m.partition(": ")[2] for m in messages if m.startswith(("Error: ", "Warning: "))]
    if graph is None or causes:
        raise NeuromataError(f"bad DOT: {causes[0] if causes else 'it holds no graph'}")
    return graph


def _scan(text: str, drop_strict: bool = False) -> tuple[str, bool]:
    """Mark HTML-like values, and refuse what the parser would pass over in silence."""
    depth, strict, end = 0, False, None

    def visit(token: re.Match[str]) -> str:
        nonlocal depth, strict, end
        if token.lastgroup == "html" and text[
            max(0, token.start() - 80) : token.start()
        ].rstrip().endswith("="):
            return f"<{HTML}{token[0][1:]}"
        if token.lastgroup == "strict" and depth == 0:
            strict = True
            return "" if drop_strict else token[0]
        if token.lastgroup == "brace":
            depth += 1 if token[0] == "{" else -1
            if depth > _MAX_NESTING:
                raise NeuromataError(f"subgraphs nest more than {_MAX_NESTING} deep")
            if depth == 0 and end is None:
                end = token.end()
        return token[0]

    marked = _TOKEN.sub(visit, text)
    if end is not None and _TOKEN.sub(_without_comments, text[end:]).strip(" \t\n;"):
        line = text.count("\n", 0, end) + 1
        raise NeuromataError(
            f"the graph ends on line {line} but the file goes on; keep one machine to a file"
        )
    return marked, strict


def _without_comments(token: re.Match[str]) -> str:
    return "" if token.lastgroup == "skipped" else token[0]


def _attribute_names(graph: Any, kind: int) -> list[bytes]:
    def following(handle: Any, symbol: Any) -> Any:
        return cgraph.agnxtattr(handle, kind, symbol)

    return [cgraph.agattrname(s) for s in _chain(following, following, graph.handle, None)]


def _chain(first: Any, following: Any, handle: Any, owner: Any) -> Iterator[Any]:
    """Follow one of cgraph's linked lists, which ends with None or StopIteration."""
    try:
        item = first(handle, owner)
        while item is not None:
            yield item
            item = following(handle, item)
    except StopIteration:
        return
