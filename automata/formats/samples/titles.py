"""What the words within a column's title say about its role."""

import re
from collections.abc import Iterable
from functools import lru_cache

_ID = "(id|uuid|guid|key|no|nr|num|number|identifier)"
_EVENT = "(activity|event|action|symb|symbol)"
_TIMESTAMP = r"(event |time )?(time ?stamp|date ?time|time|ts)( utc| [mnuµ]?s| sec\w*)?"
_COUNTER = rf"(event |time ?)?(step|seq|sequence|position|tick)( ?(?!id){_ID}| index)?"
_USER = rf"user( ?(name|{_ID}))?"

# The titles for each meaning, the clearest first. Those with "concept" are XES's own.
_PATTERNS = {
    "word": ["words?|strings?|seq|sequence|trace|text|inputs?|input ?string"],
    "label": ["labels?|class|target|result|accept(ed|s)?|valid"],
    "output": ["outputs?|response"],
    "case": ["case concept name", rf"(case|session|trace)( ?{_ID}| name)?"],
    "group": [rf"(run|episode|flow|connection|block)( ?{_ID})?|sequence ?id|p?id|{_USER}"],
    "user": [_USER],
    "identifier": [rf".* ({_ID}|case|session)|id .*|\w{{4,}}id"],
    "event": [
        "(event )?concept name",
        rf"{_EVENT}( ?(name|type))?",
        rf"({_EVENT}|operation|command)( ?(id|code|name))?|symb .*",
        "input",
    ],
    "perhaps event": [rf"(.* )?({_EVENT}|task)( (name|type|label|description))?"],
    "lifecycle": ["life ?cycle( transition)?"],
    "timestamp": ["time timestamp", _TIMESTAMP],
    "counter": [_COUNTER],
    "time": [rf"((start|end|complete|unix|epoch) ?)?{_TIMESTAMP}|.*timestamp|(.* )?date|\w+ed at"],
    "perhaps time": [r"t|.*time\b.*|(.* )?(start|end|order|index|year|month|day|hour|minute)"],
    "other date": [rf"(?!start|end|complet|{_EVENT}).+ date"],
    "duration": [r".*(duration|latency|response|wait|processing|service|taken|spent|total|cpu).*"],
}
_PATTERNS["session"] = _PATTERNS["case"] + _PATTERNS["group"]


def words_of(title: str) -> str:
    """Return a title's words in lower case, without a unit in brackets.

    >>> words_of("CaseID"), words_of("end_time (UTC)")
    ('case id', 'end time')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:\b |(?<=time|date|tamp))[(\[].*", " ", title[:100])
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def matching(pattern: str, titles: Iterable[str]) -> list[str]:
    """Return the titles whose words fit the pattern."""
    return [title for title in titles if re.fullmatch(pattern, words_of(title))]


@lru_cache(maxsize=4096)  # every cell of a file's first rows is asked about
def title_means(title: str, *meanings: str) -> bool:
    """Return whether a title has any of these meanings, which are keys of `_PATTERNS`."""
    return any(best_titles(meaning, [title]) for meaning in meanings)


def best_titles(meaning: str, titles: Iterable[str]) -> list[str]:
    """Return the titles that have this meaning most clearly, which is by its earliest pattern."""
    titles = list(titles)
    return next(filter(None, (matching(pattern, titles) for pattern in _PATTERNS[meaning])), [])
