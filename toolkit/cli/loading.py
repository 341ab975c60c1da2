"""The options that say how to read machines, networks and samples, and the loader that obeys them.

An argument that names something to read is a *source*: a path, `@NAME` from the catalogue, a
model's name on the Hugging Face hub, or a pattern that was given with `--regex`.
"""

import os
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
from click import Choice, Option

import neuromata as nm
from neuromata.automata.formats.registry import FORMATS
from neuromata.automata.kind_traits import KIND_TRAITS
from neuromata.automata.limits import Limits

KINDS = ", ".join(kind for kind, traits in KIND_TRAITS.items() if not traits.predicts)
SYNTAXES = Choice(["python", "textbook", "named"])
PATTERN_MARK = "\0regex:"
"""Begins a source that is a pattern. No argument that a user types can hold a NUL."""

_NETWORK_FILE = re.compile(r"\.(safetensors|pt|pth|bin|ckpt|pth\.tar|onnx|keras|h5)\Z", re.I)
_PYTHON_FILE = re.compile(r"\.py(:\w+)?\Z", re.I)


def is_pattern(source: str) -> bool:
    return source.startswith(PATTERN_MARK)


def patterns_first(*sources: str) -> list[str]:
    """Move the patterns to the front, since `--regex` may stand anywhere on the command line."""
    return sorted(sources, key=is_pattern, reverse=True)


def display_name(source: str) -> str:
    return source.replace(PATTERN_MARK, "regex ")


def is_network(source: str) -> bool:
    """Return whether a source is a model's file, folder or name on the hub, without loading it."""
    if is_pattern(source):
        return False
    if _NETWORK_FILE.search(source) or _PYTHON_FILE.search(source):
        return True
    if Path(source).is_dir():
        return any(Path(source, name).is_file() for name in ("config.json", "model.safetensors"))
    if "/" not in source or Path(source).exists():
        return False
    from neuromata.neural.adapters.hugging_face import is_hub_name

    return is_hub_name(source)


@dataclass(frozen=True)
class Loader:
    """Loads a command's sources. Each dictionary has the values of one list of options below."""

    limits: Limits
    inputs: tuple[str, ...] | None
    machine_options: dict[str, Any]
    network_options: dict[str, Any]
    sample_options: dict[str, Any]

    def is_sample(self, source: str) -> bool:
        """Tell a sample from a machine: by the options that were given, or else by the content."""
        from neuromata.automata.formats.content import holds_sample

        if is_network(source) or not os.path.isfile(source):  # noqa: PTH113
            return False
        if any(self.sample_options.values()):
            return True
        return not any(self.machine_options.values()) and holds_sample(source, self.limits)

    def machine(self, source: str, **overrides: Any) -> "nm.Machine":
        """Load a machine. The `overrides` replace options for reading a file."""
        # A mistyped path may look like the name of a model on a hub.
        if is_network(source) and (os.path.lexists(source) or "." in source):
            raise nm.NeuromataError(
                f"{source} is a network; extract gives its machine, and verify compares"
            )
        machine: nm.Machine
        if is_pattern(source):
            machine = self._pattern(source.removeprefix(PATTERN_MARK))
        elif source.startswith("@") and not os.path.lexists(source):
            machine = nm.named_machine(source[1:], limits=self.limits)
        else:
            options = self.machine_options | overrides
            return nm.load_machine(source, inputs=self.inputs, limits=self.limits, **options)
        kind = self.machine_options["kind"]
        return nm.convert(machine, kind, limits=self.limits) if kind else machine

    def _pattern(self, pattern: str) -> "nm.Machine":
        from neuromata.automata.patterns.syntaxes import textbook_hint

        syntax = self.machine_options["syntax"]
        if syntax is None and (hint := textbook_hint(pattern, self.inputs)):
            raise nm.NeuromataError(hint)
        return nm.from_regex(pattern, self.inputs, syntax=syntax, limits=self.limits)

    def network(self, source: str) -> "nm.Network":
        """Load a network. A Python file is run only with `--run-python`."""
        from neuromata.automata.alphabet import checked_names

        if is_pattern(source):
            raise nm.NeuromataError("expected a network's file, not a regular expression")
        options: dict[str, Any] = self.network_options | {"inputs": self.inputs}
        may_run = options.pop("run_python", False)
        if (tokens := options.pop("tokens", None)) is not None:
            if len(tokens) != len(names := self.inputs or ()):
                raise nm.NeuromataError("--tokens takes one number for each name in --inputs")
            options["inputs"] = dict(zip(checked_names(names, "input"), tokens, strict=True))
        if not _PYTHON_FILE.search(source):
            return nm.load_network(source, limits=self.limits, **options)
        if not may_run:
            raise nm.NeuromataError(
                f"{source} is a program, and loading it would run it; if you trust it, add "
                "--run-python"
            )
        from neuromata.neural.adapters.python_file import run_python_file
        from neuromata.neural.adapters.vocabulary import Interface

        for name in ("nonlinearity", "embedding"):  # only a file of weights leaves these open
            options.pop(name, None)
        return run_python_file(source, Interface(**options))

    def machine_or_network(self, source: str, **overrides: Any) -> "nm.Machine | nm.Network":
        return self.network(source) if is_network(source) else self.machine(source, **overrides)

    def sample(self, source: str, subject: "nm.Machine | nm.Network | None" = None) -> "nm.Sample":
        """Load a sample. The alphabets of the `subject` settle how words split into symbols."""
        if is_pattern(source):
            raise nm.NeuromataError("expected a sample's file, not a regular expression")
        options = dict(self.sample_options)
        format = options.pop("sample_format")
        return nm.load_sample(source, format=format, subject=subject, limits=self.limits, **options)


def whole_numbers(text: str) -> list[int]:
    """Parse an option's list of numbers, which has commas or blanks between them."""
    if not re.fullmatch(r"\d{1,18}([, ]+\d{1,18})*", text.strip(), re.ASCII):
        raise click.BadParameter("expected whole numbers, such as 16 or 101,102")
    return [int(number) for number in text.replace(",", " ").split()]


def _symbols(text: str) -> tuple[str, ...]:
    from neuromata.automata.alphabet import split_tokens

    return split_tokens(text, ",")


def _role_and_title(text: str) -> tuple[str, str]:
    role, _, title = text.partition("=")
    if not title:
        raise click.BadParameter("expected ROLE=TITLE, such as session=case_id")
    return role, title


def _limit_and_value(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    name, value = name.replace("-", "_"), value.replace("_", "")
    if name not in (names := [field.name for field in fields(Limits)]) or not value.isdecimal():
        raise click.BadParameter(f"expected NAME=NUMBER, with a name among {', '.join(names)}")
    return name, int(value)


MACHINE_OPTIONS = [
    Option(["--syntax"], type=SYNTAXES, help="The syntax of a regex; python by default."),
    Option(["--kind"], help=f"Read machines as one of {KINDS}."),
    Option(["--format"], help=f"Read machines as one of {', '.join(FORMATS)}."),
    Option(["--start"], metavar="STATE", help="The start state."),
    Option(["--labels"], type=Choice(["whole", "list"]), help="Is a label one symbol, or a list?"),
    Option(["--accepting"], metavar="NAME=VALUE", help="DOT: what marks acceptance."),
    Option(["--state-labels"], is_flag=True, help="DOT: name states by their labels."),
    Option(["--ignore-weights"], is_flag=True, help="Drop weights and probabilities."),
    Option(["--epsilon"], metavar="TEXT", help="AT&T: the spelling of ε."),
    Option(["--input-symbols"], metavar="FILE", help="AT&T: the input symbol table."),
    Option(["--output-symbols"], metavar="FILE", help="AT&T: the output symbol table."),
]
NETWORK_OPTIONS = [
    Option(["--outputs"], metavar="X,Y,…", type=_symbols, help="A model's classes, in order."),
    Option(["--nonlinearity"], type=Choice(["tanh", "relu"]), help="An nn.RNN's nonlinearity."),
    Option(["--embedding"], metavar="NAME", help="A state dict's nn.Embedding, or none."),
    Option(
        ["--scores"],
        type=Choice(["logits", "probabilities", "log-probabilities"]),
        help="What a model's numbers are, if their values leave doubt.",
    ),
    Option(["--device"], metavar="NAME", help="Where a module runs, such as cuda."),
    Option(["--tokens"], metavar="N,N,…", type=whole_numbers, help="The token of each input."),
    Option(["--bos"], metavar="N,…", type=whole_numbers, help="Tokens before each word."),
    Option(["--eos"], metavar="N,…", type=whole_numbers, help="Tokens after each word."),
    Option(["--prompt"], metavar="TEXT", help="Hugging Face: text before each word."),
    Option(
        ["--max-length"],
        metavar="N",
        type=click.IntRange(min=1),
        help="Never give the model a longer word.",
    ),
    Option(["--language-model"], is_flag=True, help="The model predicts the next token."),
    Option(["--run-python"], is_flag=True, help="Let a FILE.py run, to build the model."),
]
SAMPLE_OPTIONS = [
    Option(
        ["--sample-format"],
        metavar="FORMAT",
        help="Read samples as labelled, traces, words, log, abbadingo or pautomac.",
    ),
    Option(["--delimiter"], metavar="TEXT", help="Between columns; or tab, blank, none."),
    Option(["--separator"], metavar="TEXT", help="Between symbols; or letters, blank, none."),
    Option(
        ["--column", "columns"],
        metavar="ROLE=TITLE",
        multiple=True,
        type=_role_and_title,
        callback=lambda _context, _option, pairs: dict(pairs),
        help="The column of the word, label or output; in a log, of the session, event, time "
        "or lifecycle.",
    ),
    Option(
        ["--time-format"], metavar="PATTERN", help="A log's times, such as '%d %b %Y' or day-first."
    ),
    Option(
        ["--lifecycle"], metavar="TRANSITION", help="Keep only a log's events of this transition."
    ),
]
COMMON_OPTIONS = [
    Option(
        ["--inputs"],
        metavar="A,B,…",
        type=_symbols,
        help="The alphabet of a regex, or a network's in order.",
    ),
    Option(
        ["--limit", "limits"],
        metavar="NAME=N",
        multiple=True,
        type=_limit_and_value,
        callback=lambda _context, _option, pairs: Limits(**dict(pairs)),
        help="Raise a limit.",
    ),
]
