from .automata.algorithms.comparison import Answer, Comparison, compare
from .automata.algorithms.composition import compose
from .automata.algorithms.conversion import convert
from .automata.algorithms.determinize import determinize
from .automata.algorithms.generation import make_sample, random_machine
from .automata.algorithms.languages import (
    Decision,
    complement,
    concatenate,
    difference,
    intersection,
    is_empty,
    is_subset,
    reverse,
    star,
    union,
)
from .automata.algorithms.minimization import minimize
from .automata.algorithms.regex import from_regex
from .automata.algorithms.reshape import complete, trim
from .automata.algorithms.words import count_words, enumerate_words, sample_words
from .automata.alphabet import EPSILON
from .automata.catalogue import named_machine
from .automata.drawing import Drawing, draw
from .automata.errors import (
    ForbiddenOutputError,
    LimitError,
    NeuromataError,
    NeuromataWarning,
    WordError,
)
from .automata.formats.registry import load_machine, save_machine
from .automata.formats.samples import load_sample, save_sample
from .automata.graph import from_graph
from .automata.kinds import DFA, NFA, ExtendedMealy, Mealy, Moore
from .automata.limits import Limits
from .automata.machine import Machine, Transition
from .automata.sample import Sample
from .automata.tables import Tables
from .compile.bound import weight_bound
from .compile.compiler import compile_machine
from .neural.compiled import CompiledNetwork
from .neural.files import load_network, save_network
from .neural.network import Batch, Network
from .neural.onnx_export import export_onnx
from .neural.pytorch import from_torch, to_torch
from .neural.recurrent import RecurrentNetwork
from .neural.second_order import Codebook, SecondOrderNetwork
from .neural.sigmoids import Sigmoid

__all__ = [
    "Answer",
    "Comparison",
    "compare",
    "compose",
    "convert",
    "determinize",
    "make_sample",
    "random_machine",
    "Decision",
    "complement",
    "concatenate",
    "difference",
    "intersection",
    "is_empty",
    "is_subset",
    "reverse",
    "star",
    "union",
    "minimize",
    "from_regex",
    "complete",
    "trim",
    "count_words",
    "enumerate_words",
    "sample_words",
    "EPSILON",
    "named_machine",
    "Drawing",
    "draw",
    "ForbiddenOutputError",
    "LimitError",
    "NeuromataError",
    "NeuromataWarning",
    "WordError",
    "load_machine",
    "save_machine",
    "load_sample",
    "save_sample",
    "from_graph",
    "DFA",
    "NFA",
    "ExtendedMealy",
    "Mealy",
    "Moore",
    "Limits",
    "Machine",
    "Transition",
    "Sample",
    "Tables",
    "weight_bound",
    "compile_machine",
    "CompiledNetwork",
    "load_network",
    "save_network",
    "Batch",
    "Network",
    "export_onnx",
    "from_torch",
    "to_torch",
    "RecurrentNetwork",
    "Codebook",
    "SecondOrderNetwork",
    "Sigmoid",
]
