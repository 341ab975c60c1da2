"""Keeping a proof as a file, and checking it again. Nothing in the file is taken on trust."""

import base64
import hashlib
import json
import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import within
from neuromata.automata.alphabet import format_word, printable
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming, read_text, write_file
from neuromata.automata.formats import native
from neuromata.automata.kinds import build
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.compile.proof.registry import support_for
from neuromata.compile.proof.trusted.boxes import Boxes
from neuromata.compile.proof.trusted.checker import ANOTHER_MACHINE, Invariant, flaw_in_proof
from neuromata.compile.proof.trusted.compiled import Bands
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.neural.architectures.fixed import contents_of
from neuromata.neural.network import Network, traits_of

FORMAT = "neuromata-certificate"
VERSION = 2


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """A proof: an invariant whose regions are labelled with the states of `machine`.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> nm.verify(nm.compile_machine(parity), parity).certificate
    <Certificate: bands for <DFA: 2 states, 2 inputs>>
    """

    machine: Deterministic
    invariant: Invariant
    fingerprint: str
    """The hash of the network that it was made for."""
    ignores_empty: bool = False
    """Whether it leaves the empty word out."""
    portable: bool = False
    """Whether it also covers the ONNX and PyTorch forms of the network."""

    def save(self, path: PathLike) -> None:
        """Write the certificate as JSON, for `check_certificate`."""
        fields = {name: _packed(value) for name, value in vars(self.invariant).items()}
        proof = {
            "network": self.fingerprint,
            "machine": json.loads(native.write(self.machine)),
            "ignores_empty": self.ignores_empty,
            "portable": self.portable,
            type(self.invariant).__name__.lower(): fields,
        }
        document = {"format": FORMAT, "version": VERSION, "sha256": _digest(proof), "proof": proof}
        write_file(path, json.dumps(document) + "\n")

    def __repr__(self) -> str:
        return f"<Certificate: {type(self.invariant).__name__.lower()} for {self.machine!r}>"


@dataclass(frozen=True)
class Check:
    """The result of `check_certificate`: true if it holds, and otherwise `flaw` says why not.

    >>> print(Check("a weight disagrees with the machine"))
    invalid: a weight disagrees with the machine
    """

    flaw: str | None
    assumptions: tuple[str, ...] = ()
    ignores_empty: bool = False
    """Whether what was proved leaves the empty word out."""

    def __bool__(self) -> bool:
        return self.flaw is None

    def __str__(self) -> str:
        if self.flaw is not None:
            return printable(f"invalid: {self.flaw}")
        claim = "valid: the network is the machine on every word"
        if self.ignores_empty:
            claim += " but the empty one"
        return "\n".join([claim, *(f"  assuming {printable(text)}" for text in self.assumptions)])


def assumptions_of(step: Enclosure[Any]) -> tuple[str, ...]:
    """Return all that a proof with this enclosure takes on trust."""
    arithmetic = "IEEE float32, rounded to nearest, in any order of sums"
    return arithmetic, *step.assumptions, *traits_of(step.network).assumptions


def fingerprint(network: Network) -> str:
    """Return a hash of the network's weights, settings and names."""
    settings, tensors = contents_of(network)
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
    """Return whether a certificate, or its file, proves that this network is this machine.

    >>> import neuromata as nm
    >>> network = nm.compile_machine(parity := nm.named_machine("parity"))
    >>> proof = nm.verify(network, parity).certificate
    >>> bool(check_certificate(proof, network, parity))
    True
    >>> check_certificate(proof, network, nm.named_machine("tomita1")).flaw
    'it proves another machine, which differs on: 0'

    Raises:
        NeuromataError: the file is no certificate, or one of a later release.
    """
    if not isinstance(certificate, Certificate):
        with naming(certificate):
            loaded = _parse(read_text(certificate, limits), limits)
        if loaded is None:
            return Check("the certificate was changed after it was written")
        certificate = loaded
    if (enclosure := support_for(network).enclosure) is None:
        return Check("the network's arithmetic is unknown")
    if certificate.fingerprint != fingerprint(network):
        return Check("the certificate was made for a network with other weights or names")
    step, own = enclosure(network, certificate.portable), certificate.machine
    machine = determinize(within(machine, network.inputs, limits), limits=limits)
    ignores_empty = certificate.ignores_empty
    cause = flaw_in_proof(step, certificate.invariant, own, machine, ignores_empty)
    if cause == ANOTHER_MACHINE:
        word = compare(own, machine, ignores_empty, limits=limits).counterexample
        cause += f", which differs on: {format_word(word or ())}"
    return Check(cause) if cause else Check(None, assumptions_of(step), ignores_empty)


def _parse(text: str, limits: Limits) -> Certificate | None:
    """Return the certificate in this text, or None if its checksum does not match."""
    try:
        document: Any = json.loads(text)
        if document["format"] != FORMAT:
            raise ValueError(document["format"])
        if document["version"] not in (1, VERSION):
            raise NeuromataError(
                f"format version {document['version']!r} is unknown; upgrade neuromata"
            )
        if document["sha256"] != _digest(proof := document["proof"]):
            return None
        machine = build(native.from_document(proof["machine"]))
        if not isinstance(machine, Deterministic):
            raise ValueError(machine.kind)
        # Version 1 had neither flag, and its proofs were about our own kernels.
        flags = {flag: proof.get(flag) is True for flag in ("ignores_empty", "portable")}
        return Certificate(machine, _invariant(proof, limits), proof["network"], **flags)
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
        zlib.error,
    ):
        raise NeuromataError("not a certificate, or a damaged one") from None


def _packed(value: Any) -> Any:
    """Return a value as JSON. A matrix is compressed, as it may hold millions of bounds."""
    if np.ndim(value) < 2:
        return np.asarray(value).tolist()
    data = zlib.compress(np.ascontiguousarray(value, "<f8").tobytes(), 1)
    return {"shape": value.shape, "float64": base64.b64encode(data).decode()}


def _matrix(value: Any, limits: Limits) -> Array:
    if not isinstance(value, dict):
        return np.array(value, float)
    size = math.prod(map(int, value["shape"]))
    limits.check("table_cells", size, f"the certificate holds {size:,} numbers")
    data = zlib.decompressobj().decompress(base64.b64decode(value["float64"]), 8 * abs(size) + 1)
    return np.frombuffer(data, "<f8").reshape(value["shape"])


def _invariant(proof: Any, limits: Limits) -> Invariant:
    if "bands" in proof:
        return Bands(float(proof["bands"]["low"]), float(proof["bands"]["high"]))
    boxes = proof["boxes"]
    pools, directions = boxes.get("pools"), boxes.get("directions")
    return Boxes(
        low=_matrix(boxes["low"], limits),
        high=_matrix(boxes["high"], limits),
        states=np.array(boxes["states"], int).ravel(),
        unrolling=np.array(boxes["unrolling"], int),
        pools=None if pools is None else np.array(pools, int),
        directions=None if directions is None else int(directions),
    )
