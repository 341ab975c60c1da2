"""Parsing DOT into nodes and edges with Graphviz's own parser, and calling Graphviz safely."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pygraphviz
from pygraphviz import graphviz as cgraph

from neuromata.automata.errors import NeuromataError, ScratchError, warn

HTML = "\x01"
"""Put before an HTML-like value, because pygraphviz returns it like any other string."""

LONGEST_STRING = 4000
"""Graphviz reads at most 16,384 bytes of a string at once, and a letter takes up to four."""

_EDGE_ATTRIBUTES = b"label xlabel style dir arrowhead arrowtail probability count".split()
_ARROWS = {"", "normal", "onormal", "vee", "open", "empty"}
_MAX_NESTING = 200
_LOCK = threading.Lock()
_TOKEN = re.compile(
    r"""(?P<skipped>"(?:[^"\\]|\\.)*+(?:"|\Z)|//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*\#[^\n]*)
    |(?P<html><(?:[^<>]++|<[^<>]*+>)*+>)|(?P<brace>[{}])|(?P<strict>\bstrict\b)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)


class Edge(NamedTuple):
    tail: str
    head: str
    label: str
    probability: str
    times: str
    """The attribute `count`."""


@dataclass(frozen=True)
class DotGraph:
    """Nodes in the order named, with their attributes, and edges as their arrows point."""

    attributes: dict[str, str]
    nodes: dict[str, dict[str, str]]
    edges: list[Edge]


@contextmanager
def graphviz_session() -> Iterator[list[str]]:
    """Take turns at Graphviz, which has global state, and collect the lines it prints."""
    messages: list[str] = []
    try:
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
    except OSError as error:
        cause = error.strerror or error
        raise ScratchError(f"Graphviz could not write a temporary file: {cause}") from None


def parse(text: str) -> DotGraph:
    """Return the one directed graph in a text, or refuse it with Graphviz's own message."""
    # Copied from a chat or a README, a graph comes in a code fence.
    text = re.sub(r"\A\s*```\w*|\n```\s*\Z", "", text)
    marked, strict = _scan(text)
    graph = _parse(marked)
    if not graph.is_directed():
        raise NeuromataError("an undirected graph is no machine; write digraph and ->")
    if strict and len(set(graph.edges())) < graph.number_of_edges():
        raise NeuromataError(
            "a strict digraph drops edges between the same states; remove 'strict'"
        )
    # Straight through cgraph: pygraphviz's edge objects take five times as long.
    names = _attribute_names(graph, cgraph.AGNODE)
    edge_names = [n for n in _attribute_names(graph, cgraph.AGEDGE) if n in _EDGE_ATTRIBUTES]
    nodes, edges, undirected = {}, [], False
    for node in _chain(lambda g, _: cgraph.agfstnode(g), cgraph.agnxtnode, graph.handle, None):
        values = ((name, cgraph.agget(node, name)) for name in names)
        tail = _name(node)
        nodes[tail] = {name.decode().lower(): value.decode() for name, value in values}
        for edge in _chain(cgraph.agfstout, cgraph.agnxtout, graph.handle, node):
            values = ((name, cgraph.agget(edge, name)) for name in edge_names)
            data = {name.decode(): value.decode() for name, value in values}
            undirected |= data.get("dir") == "none" and bool(data.get("label"))
            edges += _as_drawn(tail, _name(cgraph.aghead(edge)), data)
    if undirected:
        warn("edges with dir=none have no arrow, and are read from left to right")
    return DotGraph(dict(graph.graph_attr), nodes, edges)


def _as_drawn(tail: str, head: str, data: dict[str, str]) -> list[Edge]:
    """Return an edge for each arrowhead that is drawn, so none, one or two."""
    label, direction = data.get("label") or data.get("xlabel", ""), data.get("dir")
    if not label and "invis" in data.get("style", ""):
        return []  # it is there for the layout
    forward = Edge(tail, head, label, data.get("probability", ""), data.get("count", ""))
    is_two_way = direction == "both" and label and data.get("arrowtail", "") in _ARROWS
    if direction != "back" and not is_two_way:
        return [forward]
    backward = forward._replace(tail=head, head=tail)
    return [forward, backward] if is_two_way and data.get("arrowhead") != "none" else [backward]


def continued(line: str) -> str:
    """Return a line of DOT with each string that is too long for Graphviz split over lines."""

    def wrap(string: re.Match[str]) -> str:
        return "\\\n".join(re.findall(rf"(?:\\.|.){{1,{LONGEST_STRING}}}", string[0], re.DOTALL))

    return line if len(line) <= LONGEST_STRING else re.sub(r'"(?:[^"\\]|\\.)*+"', wrap, line)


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


def _scan(text: str) -> tuple[str, bool]:
    """Return the text with HTML-like values marked and without `strict`, and whether it had that.

    Deep nesting is refused here, and so is text after the graph, which Graphviz would ignore.
    """
    depth, strict, end = 0, False, None

    def visit(token: re.Match[str]) -> str:
        nonlocal depth, strict, end
        if token.lastgroup == "html":
            before = text[max(0, token.start() - 80) : token.start()]
            return f"<{HTML}{token[0][1:]}" if before.rstrip().endswith("=") else token[0]
        if token.lastgroup == "strict" and depth == 0:
            strict = True
            return ""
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
