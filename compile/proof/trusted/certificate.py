"""A proof as a file, and checking it again."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.alphabet import format_word
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming, read_text, write_file
from neuromata.automata.formats import native
from neuromata.automata.kinds import build
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.compile.proof.trusted.checker import Bands, Boxes, flaw
from neuromata.compile.translation import table_of
from neuromata.neural.files import describe
from neuromata.neural.network import Network

FORMAT = "neuromata-certificate"
VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """An invariant whose regions are labelled with the states of `machine`."""

    machine: Deterministic
    invariant: Bands | Boxes
    fingerprint: str
    """Of the network that it was made for."""

    def save(self, path: PathLike) -> None:
        invariant = {
            name: np.asarray(value).tolist() for name, value in vars(self.invariant).items()
        }
        proof = {
            "network": self.fingerprint,
            "machine": json.loads(native.write(self.machine)),
            type(self.invariant).__name__.lower(): invariant,
        }
        document = {"format": FORMAT, "version": VERSION, "sha256": _digest(proof), "proof": proof}
        write_file(path, json.dumps(document) + "\n")

    def __repr__(self) -> str:
        return f"<Certificate: {type(self.invariant).__name__.lower()} for {self.machine!r}>"


@dataclass(frozen=True)
class Check:
    """True if the certificate holds. Otherwise `flaw` says why not."""

    flaw: str | None

    def __bool__(self) -> bool:
        return self.flaw is None


def fingerprint(network: Network) -> str:
    settings, tensors = describe(network)
    digests = {
        name: hashlib.sha256(values.tobytes()).hexdigest() for name, values in tensors.items()
    }
    return _digest([settings, network.inputs, network.outputs, digests])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def check_certificate(
    certificate: Certificate | PathLike,
    network: Network,
    machine: Machine,
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> Check:
    """Whether a certificate, or the file of one, proves that this network is this machine."""
    if not isinstance(certificate, Certificate):
        with naming(certificate):
            loaded = _parse(read_text(certificate, limits))
        if loaded is None:
            return Check("the certificate was changed after it was written")
        certificate = loaded
    if certificate.fingerprint != fingerprint(network):
        return Check("the certificate was made for a network with other weights or names")
    own = certificate.machine
    if (own.inputs, own.kind) != (network.inputs, network.kind):
        return Check("the certificate's machine does not have the network's interface")
    if (cause := flaw(network, table_of(own, network), certificate.invariant)) is not None:
        return Check(cause)
    if (word := compare(own, machine, limits=limits).counterexample) is not None:
        return Check(f"it proves another machine, which differs on: {format_word(word)}")
    return Check(None)


def _parse(text: str) -> Certificate | None:
    try:
        document: Any = json.loads(text)
        if document["format"] != FORMAT:
            raise ValueError(document["format"])
        if document["version"] != VERSION:
            raise NeuromataError(
                f"format version {document['version']!r} is unknown; upgrade neuromata"
            )
        if document["sha256"] != _digest(proof := document["proof"]):
            return None
        machine = build(native.from_document(proof["machine"]))
        if not isinstance(machine, Deterministic):
            raise ValueError(machine.kind)
        if "bands" in proof:
            bands = Bands(float(proof["bands"]["low"]), float(proof["bands"]["high"]))
            return Certificate(machine, bands, proof["network"])
        boxes = proof["boxes"]
        low, high = (np.array(boxes[side], float) for side in ("low", "high"))
        states = np.array(boxes["states"], int).ravel()
        return Certificate(
            machine, Boxes(low, high, states, int(boxes["unrolling"])), proof["network"]
        )
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise NeuromataError("not a certificate, or a damaged one") from None
