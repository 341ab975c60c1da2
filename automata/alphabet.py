"""Symbols and words: checking them, numbering them, and reading them as people type them."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from neuromata.automata.arrays import Ints, as_rows
from neuromata.automata.errors import NeuromataError, WordError, warn

Word: TypeAlias = tuple[str, ...]

EPSILON = ""
"""What a transition reads or writes when it reads or writes nothing."""

EPSILON_SPELLINGS = frozenset({"ε", "ϵ", "ɛ", "𝜀", "λ", "<eps>", "<epsilon>"})
EPSILON_WORDS = frozenset({"eps", "epsilon", "lambda"})
"""These mean ε in some places and are ordinary symbols in others."""

OTHER = "⍰"
"""As an input of an acceptor, any letter that is not among its inputs. A pattern's dot gives it."""

_ASCII = "".join(map(chr, range(128)))
CATEGORIES = {name: frozenset(re.findall(name, _ASCII)) for name in (r"\d", r"\w", r"\s")}
"""The letters that each of Python's categories brings into a pattern's alphabet."""

_UNSAFE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")
"""Controls, line breaks, overrides of the direction of writing, and what XML cannot hold."""
_SPELLED = re.compile(r'(?:[^ "]|"(?:[^"]|"")")(?: (?:[^ "]|"(?:[^"]|"")"))*')
"""Single letters, perhaps in quotes, with one blank between each two."""
_CHUNK = 4096
"""Symbols that are looked up in one call, and whose results stay in the cache."""


def checked_names(names: Iterable[str], what: str) -> tuple[str, ...]:
    """Check that the names are distinct, non-empty strings, and return them as a tuple."""
    result = tuple(names)
    for name in result:
        if not isinstance(name, str) or not name:
            raise NeuromataError(f"each {what} must be a non-empty string, but one is {name!r}")
    if len(set(result)) < len(result):
        raise NeuromataError(f"the {what} {Counter(result).most_common(1)[0][0]!r} is listed twice")
    return result


def numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def fresh_name(name: str, taken: Collection[str]) -> str:
    """Return the name, with as many primes added as make it differ from those taken."""
    while name in taken:
        name += "'"
    return name


def listed(names: Iterable[str], most: int = 8) -> str:
    """Return the first few names, quoted and joined by commas, for a message."""
    everything = list(names)
    more = f" and {len(everything) - most:,} more" if len(everything) > most else ""
    shown = (text if len(text) <= 80 else f"{text[:78]}…'" for text in map(repr, everything[:most]))
    return ", ".join(shown) + more


def lookalikes(names: Iterable[str]) -> tuple[str, str] | None:
    """Return two names that differ only in case, in how accents are stored, or by a full stop.

    Between single letters, case is taken to be meant.

    >>> lookalikes(["Open", "shut", "open"])
    ('Open', 'open')
    """
    seen: dict[str, str] = {}
    for name in names:
        key = unicodedata.normalize("NFKC", name)
        key = key.casefold() if len(key) > 1 else key
        if (first := seen.setdefault(key.removesuffix(".") or key, name)) != name:
            return first, name
    return None


def warn_of_lookalikes(**groups: Iterable[str]) -> None:
    """Warn if any group of names, such as `states=…`, has two that look alike."""
    for what, names in groups.items():
        if pair := lookalikes(names):
            warn(f"{pair[0]!r} and {pair[1]!r} are read as different {what}")


def other_stands_for(symbol: str, alphabet: Collection[str]) -> bool:
    """Tell whether the input `OTHER` can safely be read in place of this unknown symbol.

    It cannot for a line break, which a pattern's dot does not match. Nor can it for a digit, letter
    or blank beyond ASCII if the alphabet may have come from that category of a pattern.

    >>> other_stands_for("é", "ab"), other_stands_for("٣", "0123456789")
    (True, False)
    """
    return (
        len(symbol) == 1
        and symbol != "\n"
        and not any(
            re.match(name, symbol) and all(letter in alphabet for letter in letters)
            for name, letters in CATEGORIES.items()
        )
    )


def encode_word(word: Iterable[str], numbers: Mapping[str, int]) -> Ints:
    """Return the numbers of a word's symbols.

    A string is read letter by letter, unless all symbols are longer: then it is parsed as typed.
    """
    if isinstance(word, str) and all(len(symbol) > 1 for symbol in numbers):
        word = parse_word(word, numbers)
    symbols = word if isinstance(word, Sequence) else list(word)
    try:
        if len(symbols) > _CHUNK and len(numbers) < 256 and isinstance(symbols, str | list | tuple):
            return np.frombuffer(_as_bytes(symbols, numbers), np.uint8).astype(np.int32)
        return np.fromiter(map(numbers.__getitem__, symbols), np.int32, len(symbols))
    except KeyError as error:
        raise WordError(
            f"the symbol {error.args[0]!r} at position {list(symbols).index(error.args[0]) + 1} "
            f"is not in the alphabet ({listed(numbers)})"
        ) from None


def encode_words(words: Sequence[Word], numbers: Mapping[str, int]) -> Ints:
    """Return a row of symbol numbers for each word, padded with −1."""
    return as_rows([encode_word(word, numbers) for word in words])


def _as_bytes(symbols: Sequence[str], numbers: Mapping[str, int]) -> bytes:
    """Number a long word's symbols without a Python call for each. Raises `KeyError`."""
    if all(len(name) == 1 and "\0" < name < "\x80" for name in numbers):
        with suppress(TypeError):
            text = "\0".join(symbols).encode(errors="surrogatepass")
            table = bytes(numbers.get(chr(code), 255) for code in range(256))
            found = text[::2].translate(table)
            # n − 1 separators that avoid n letters leave each symbol exactly one of them.
            if len(text) == 2 * len(symbols) - 1 and 255 not in found:
                return found
    starts = range(0, len(symbols) - 1, _CHUNK)
    # An itemgetter of one key gives no tuple, so the last chunk is never that short.
    chunks = (symbols[start:stop] for start, stop in pairwise([*starts, len(symbols)]))
    return b"".join([bytearray(itemgetter(*chunk)(numbers)) for chunk in chunks])


def decode_word(indices: Iterable[int] | Ints, symbols: Sequence[str]) -> Word:
    if isinstance(indices, np.ndarray) and len(indices) > len(symbols):
        return tuple(np.array(list(symbols), object).take(indices).tolist())
    return tuple(symbols[index] for index in indices)


def decode_words(rows: Ints, symbols: Sequence[str]) -> list[Word]:
    """The inverse of `encode_words`."""
    named = np.array(list(symbols), object).take(rows[rows >= 0]).tolist()
    ends = np.count_nonzero(rows >= 0, axis=1).cumsum().tolist()
    return [tuple(named[first:end]) for first, end in pairwise([0, *ends])]


def split_tokens(text: str, separator: str = " ") -> Word:
    """Split at the separator. Double quotes keep a symbol whole."""
    if '"' not in text:
        return tuple(text.split() if separator == " " else map(str.strip, text.split(separator)))
    try:
        row = next(csv.reader([text.strip()], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise WordError(f"cannot split {text[:40]!r} into symbols: {error}") from None
    return tuple(row)


def parse_word(text: str, alphabet: Collection[str]) -> Word:
    """Read a typed word: symbols between blanks or commas, or letters run together.

    The page has a twin of this in `drawing/words.js`, and a test holds the two together.
    """
    if text in alphabet:
        return (text,)
    letters = max(map(len, alphabet), default=1) == 1
    is_open = letters and OTHER in alphabet
    if (text if is_open else text.strip()) in ("", '""', *EPSILON_SPELLINGS):
        return ()
    if is_open or (letters and " " in alphabet):
        # Blanks and quotes can be letters here, so they are that unless they only spell letters.
        has_quotes = '"' in text
        if not (_SPELLED.fullmatch(text) and (has_quotes or " " not in alphabet)):
            return tuple(text)
        if has_quotes and '"' in alphabet and format_word(split_tokens(text)) != text:
            return tuple(text)
    tokens = split_tokens(text)
    # A no-break space may belong to a symbol.
    for reading in (tokens, tuple(filter(None, text.split(" ")))):
        if all(map(alphabet.__contains__, reading)):
            return reading
    if "," in text and "," not in alphabet and not is_open:
        between_commas = split_tokens(text, ",")
        if letters or between_commas[0] in alphabet:
            return between_commas
    return tuple("".join(tokens)) if letters else tokens


def quote_symbol(symbol: str) -> str:
    return '"' + symbol.replace('"', '""') + '"'


def format_word(word: Iterable[str], alphabet: Collection[str] = ()) -> str:
    """Write a word so that `parse_word` reads it back over the alphabet; `ε` if it is empty.

    >>> format_word("ab"), format_word("ab", "ab "), format_word("a b", "ab ")
    ('a b', 'ab', 'a " " b')
    """
    shown = [
        quote_symbol(symbol)
        if re.search(r'[\s"]', symbol) or symbol in EPSILON_SPELLINGS
        else symbol
        for symbol in word
    ]
    # Without quotes, a blank between letters would be read as the letter.
    joined = " " in alphabet and all(len(text) == 1 for text in (*shown, *alphabet))
    return ("" if joined else " ").join(shown) or "ε"


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal or break XML."""
    return text if text.isprintable() else _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
