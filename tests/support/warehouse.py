"""A made-up log of orders, with loops and with steps that run side by side."""

import numpy as np

_LOOSE = {"browse", "remind", "rate"}


def order(generator):
    """Each item is added, picked and packed, while the bill is sent and paid."""
    events = ["open"] + ["browse"] * generator.geometric(0.25)
    lanes = [["add", "pick", "pack"] for _ in range(1 + generator.poisson(2))]
    lanes.append(["bill"] + ["remind"] * (generator.geometric(0.6) - 1) + ["pay"])
    while lanes:
        events.append(lanes[generator.integers(len(lanes))].pop(0))
        lanes = list(filter(None, lanes))
    return [*events, "ship", *["rate"] * (generator.random() < 0.3), "close"]


def orders(count, seed):
    generator = np.random.default_rng(seed)
    return [order(generator) for _ in range(count)]


def is_in_order(events):
    def never_ahead(first, then):
        return min(np.cumsum([(e == first) - (e == then) for e in events])) >= 0

    stages = ["open", "browse", "add pick pack bill remind pay", "ship", "rate", "close"]
    ranks = [next(n for n, stage in enumerate(stages) if e in stage.split()) for e in events]
    billing = [e for e in events if e in ("bill", "remind", "pay")]
    return (
        ranks == sorted(ranks)
        and (billing[0], billing[-1]) == ("bill", "pay")
        and never_ahead("add", "pick")
        and never_ahead("pick", "pack")
    )


def faulty_orders(count, fault, seed):
    """Orders with an event "missing", an "extra" one, or two in an impossible "order"."""
    generator, found = np.random.default_rng(seed), []
    while len(found) < count:
        events = order(generator)
        here, there = generator.integers(len(events), size=2)
        if fault == "order":
            events[here], events[there] = events[there], events[here]
            found += [events] * (not is_in_order(events))
        elif events[here] not in _LOOSE:
            events[here : here + 1] *= 2 * (fault == "extra")
            found.append(events)
    return found
