"""What each stage of extraction buys: the same networks with it and without."""

from measure import SHARED, one_core, table  # isort: skip

from unittest.mock import patch

import numpy as np
from blurred import Blurred, silent_stages
from extracting import SEED, own, sparse_networks, taysir_error
from helpers import combination_lock, perturbed

import neuromata as nm

SEARCH, ACTIVE = "neuromata.compile.extraction.search", "neuromata.automata.learning.active"


def exact(pairs):
    found = [bool(nm.compare(nm.extract(net, SEED).machine, target)) for net, target in pairs]
    return f"{sum(found)}/{len(found)}"


def locks():
    machines = [combination_lock(length) for length in (20, 50, 200)]
    return exact((perturbed(nm.compile_machine(lock), 0.3), lock) for lock in machines)


def deep():
    return exact((Blurred(machine), machine) for machine in map(silent_stages, (2, 3)))


def protocols():
    """Those that the networks have learned, which leaves out MQTT."""
    return exact((net, target) for net, target in own() if net.outputs and target.state_count < 18)


def sparse():
    kept = [any(map(nm.extract(n, SEED).machine.accepts, w)) for _, n, w in sparse_networks()]
    return f"{sum(kept)}/{len(kept)}"


def taysir():
    return "{1}, with {0} states".format(*taysir_error("1.9", 1))


def finest(selection, subject, *pair):
    return -subject.size


STAGES = [
    (
        "Closing clusters",
        "Exact noisy locks",
        locks,
        f"{SEARCH}.crisp_findings",
        lambda *_: (None, 0),
    ),
    (
        "The beam over hidden vectors",
        "Exact machines with silent stages",
        deep,
        f"{ACTIVE}.learner._BEAM_WIDTH",
        0,
    ),
    (
        "Choosing by description length",
        "Exact protocols",
        protocols,
        "neuromata.compile.extraction.selection.Selection._bits",
        finest,
    ),
    (
        "The survey",
        "Sparse languages with a listed word",
        sparse,
        f"{SEARCH}.survey",
        lambda *_: np.zeros((1, 0), int),
    ),
    ("Splitting clusters", "Error on TAYSIR 1.9", taysir, f"{SEARCH}.refine", lambda *_: None),
    (
        "Moving edges",
        "Error on TAYSIR 1.9",
        taysir,
        "neuromata.compile.extraction.fitting._REPAIR_STEPS",
        0,
    ),
]


def rows():
    whole = {}
    for stage, measure, run, name, replacement in STAGES:
        if run not in whole:
            whole[run] = run()
        with patch(name, replacement):
            yield stage, measure, whole[run], run()


def main():
    if not SHARED.is_dir():
        print("\nThe stages of extraction are skipped: they need the networks in ../shared.")
        return
    with one_core():
        table("Stages", ["Stage", "Measure", "With it", "Without"], rows())
