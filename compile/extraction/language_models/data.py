"""Words drawn from a language model, with its next-token distribution at every place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.compile.events import Events, normalised
from neuromata.compile.teachers import NetworkTeacher

# Whole distributions say far more than single tokens, so this many events show a state that is
# visited once in a thousand steps.
_EVENTS = 50_000
_MOST_NUMBERS = 2**24  # 128 MB of distributions, which binds only for a large vocabulary
_NANOSECONDS = 60e9  # by the model's own rough cost of a step, so that no clock sways the result
_HORIZON = 100  # words are cut here, as some models never end them
_FEWEST_WORDS = 100  # fewer, however long, show too little variety; so the horizon yields first
_TRIAL_WORDS = 32  # enough to tell what a word costs to within about a fifth


@dataclass(frozen=True, eq=False)
class Observations:
    """Distinct words as events. One that was cut short also ends in the code for the end."""

    events: Events
    weights: Floats
    """For each event, how many of the words were this one."""
    distributions: Floats
    """What the model expected just before each event."""
    mass: Floats
    """The sum of its scores there, before they were normalised."""
    cut_at: int | None = None
    """The length at which words were cut short, if any were."""

    @classmethod
    def joined(cls, a: "Observations", b: "Observations") -> "Observations":
        ends = np.append(a.events.ends, b.events.ends + len(a.weights))
        return cls(
            Events(np.append(a.events.codes, b.events.codes), ends),
            np.append(a.weights, b.weights),
            np.concatenate([a.distributions, b.distributions]),
            np.append(a.mass, b.mass),
        )


class Sampler:
    """Spends the teacher's budget on words, or less where that would take too long."""

    def __init__(self, teacher: NetworkTeacher, seed: int) -> None:
        self._teacher, self._generator = teacher, np.random.default_rng(seed)
        self._steps = min(teacher.budget.left, int(_NANOSECONDS / max(1, teacher.traits.step_cost)))
        self._events = min(_EVENTS, _MOST_NUMBERS // (teacher.inputs + 1))
        lengths = np.arange(min(_HORIZON, teacher.max_length or _HORIZON))
        prices = np.broadcast_to(teacher.price(lengths), lengths.shape).cumsum()
        affordable = (prices * _FEWEST_WORDS <= self._steps) & (
            lengths * _FEWEST_WORDS < self._events
        )
        self._horizon = max(1, int(affordable.sum()))
        self._bound_by_budget = self._steps == teacher.budget.left

        before = teacher.budget.spent
        trial = self._observe(_TRIAL_WORDS, self._horizon, self._steps // 4)
        self._steps -= (price := teacher.budget.spent - before)
        wanted = self._events * _TRIAL_WORDS / float(trial.weights.sum())
        self._words = min(wanted, self._steps * _TRIAL_WORDS / max(1, price))
        teacher.budget.ran_out |= self._bound_by_budget and self._words < wanted

    def draw(self, share: float) -> Observations:
        """Fresh words, for this share of the work."""
        count = max(1, int(share * self._words))
        return self._observe(count, self._horizon, int(share * self._steps))

    def read(self, words: Events, share: float) -> Observations:
        """The user's words: a random choice of them, if all would take more than this share."""
        limit = self._teacher.max_length
        lengths = words.lengths if limit is None else words.lengths.clip(max=limit)
        order = self._generator.permutation(len(lengths))
        prices = np.broadcast_to(self._teacher.price(np.arange(lengths.max())), lengths.max())
        costs = np.append(0, prices.cumsum())[lengths[order]].cumsum()
        fits = (costs <= share * self._steps) & ((lengths[order] + 1).cumsum() <= self._events)
        chosen = order[: max(1, fits.sum())]
        horizon = min(int(lengths[chosen].max()), self._events)
        given = words.codes, words.starts[chosen]
        return self._observe(len(chosen), horizon, int(share * self._steps), given)

    def _observe(
        self, count: int, horizon: int, steps: int, given: tuple[Ints, Ints] | None = None
    ) -> Observations:
        """All words advance together, and those with the same prefix share one question."""
        teacher, end = self._teacher, self._teacher.inputs
        last_step = teacher.budget.spent + min(steps, teacher.budget.left)
        prefixes, words, rows = teacher.root(), np.arange(count), np.zeros(count, int)
        levels, scores, offset, cut_at = [], [], 0, None
        for length in range(horizon + 1):
            scores.append(teacher.scores(prefixes))
            if given is None:
                sums = normalised(scores[-1]).cumsum(axis=1)
                drawn = self._generator.random((len(rows), 1)) * sums[rows, -1:]
                codes = (sums[rows, :-1] <= drawn).sum(axis=1)
            else:
                codes = given[0][given[1][words] + length]
            going = codes < end
            children, following = np.unique((rows * end + codes)[going], return_inverse=True)
            price = len(children) * int(teacher.price(length))
            if length == horizon or teacher.budget.spent + price > last_step:
                cut_at, going[:] = length if going.any() else None, False
            levels.append((words, offset + rows, np.where(going, codes, end)))
            if not going.any():
                break
            offset += len(prefixes)
            prefixes = teacher.extend(prefixes[children // end], children % end)
            words, rows = words[going], following
        return replace(_distinct(levels, np.concatenate(scores), end), cut_at=cut_at)


def _distinct(levels: Sequence[tuple[Ints, Ints, Ints]], scores: Floats, end: int) -> Observations:
    """From each level's (word, prefix, code) to word after word. A last prefix names its word."""
    words, prefixes, codes = map(np.concatenate, zip(*levels, strict=True))
    order = words.argsort(kind="stable")
    events = Events(codes[order].astype(np.int32), np.flatnonzero(codes[order] == end))
    _, firsts, counts = np.unique(
        prefixes[order][events.ends], return_index=True, return_counts=True
    )
    repeats = np.zeros(len(events.ends))
    repeats[firsts] = counts
    weights = repeats.repeat(events.lengths + 1)
    kept = weights > 0
    scores = scores[prefixes[order][kept]]
    return Observations(events.only(kept), weights[kept], normalised(scores), scores.sum(axis=1))
