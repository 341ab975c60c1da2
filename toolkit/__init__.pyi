from .audits import audit_page, audit_table, draw_audit, plot_audits
from .automata.algorithms.comparison import Answer, Comparison, compare
from .automata.algorithms.composition import compose
from .automata.algorithms.conformance import conformance_suite
from .automata.algorithms.conversion import convert
from .automata.algorithms.determinize import determinize
from .automata.algorithms.diff import Diff, diff
from .automata.algorithms.divergence import Divergence, divergence
from .automata.algorithms.elimination import to_regex
from .automata.algorithms.generation import random_machine
from .automata.algorithms.grading import grade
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
from .automata.algorithms.properties import check_traces
from .automata.algorithms.regex import from_regex
from .automata.algorithms.reshape import complete, trim
from .automata.algorithms.sampling import make_sample
from .automata.algorithms.training_arrays import Arrays, to_arrays
from .automata.algorithms.words import count_words, enumerate_words, sample_words
from .automata.alphabet import EPSILON
from .automata.cascade.decomposition import Cascade, decompose
from .automata.catalogue import named_machine
from .automata.drawing.page import Page
from .automata.drawing.picture import Drawing, draw
from .automata.errors import (
    ForbiddenOutputError,
    LimitError,
    NeuromataError,
    NeuromataWarning,
    WordError,
)
from .automata.formats.machine_files import load_machine, save_machine
from .automata.formats.samples.reader import load_sample
from .automata.formats.samples.writer import save_sample
from .automata.graph import from_graph
from .automata.kinds import DFA, NFA, ExtendedMealy, Mealy, Moore
from .automata.learning.learner import Learning, WeakEdge, learn
from .automata.learning.problems import Problem, random_problem
from .automata.limits import Limits
from .automata.machine import Machine, Transition
from .automata.probabilistic import ProbabilisticDFA
from .automata.sample import Sample
from .automata.tables import Tables
from .compile.assessment.auditor import audit
from .compile.assessment.result import Audit
from .compile.compiler import compile_machine
from .compile.extraction.extractor import extract
from .compile.extraction.probing import HiddenStates, hidden_states
from .compile.extraction.result import Candidate, Extraction
from .compile.extraction.status import Status
from .compile.proof.certificate import Certificate, Check, check_certificate
from .compile.proof.verdict import Verdict
from .compile.scoring.result import Score
from .compile.scoring.scorer import score
from .compile.training import Training, train
from .compile.verifier import verify
from .experiments.sweeps import Trial, sweep
from .facts import describe
from .neural.adapters.function import from_function
from .neural.adapters.pytorch import from_torch
from .neural.architectures.compiled import CompiledNetwork
from .neural.architectures.recurrent import RecurrentNetwork
from .neural.architectures.second_order import Codebook, SecondOrderNetwork
from .neural.batch import Batch
from .neural.bound import weight_bound
from .neural.exports.onnx import export_onnx
from .neural.exports.pytorch import to_torch
from .neural.files import load_network, save_network
from .neural.network import Network
from .neural.sigmoids import Sigmoid
from .neural.training.settings import TrainingSettings
from .plots import Plot, plot_hidden, plot_run, plot_training, state_colors
from .report import extraction_page
from .wiring import draw_wiring

__all__ = [
    "DFA",
    "EPSILON",
    "NFA",
    "Answer",
    "Arrays",
    "Audit",
    "Batch",
    "Candidate",
    "Cascade",
    "Certificate",
    "Check",
    "Codebook",
    "Comparison",
    "CompiledNetwork",
    "Decision",
    "Diff",
    "Divergence",
    "Drawing",
    "ExtendedMealy",
    "Extraction",
    "ForbiddenOutputError",
    "HiddenStates",
    "Learning",
    "LimitError",
    "Limits",
    "Machine",
    "Mealy",
    "Moore",
    "Network",
    "NeuromataError",
    "NeuromataWarning",
    "Page",
    "Plot",
    "ProbabilisticDFA",
    "Problem",
    "RecurrentNetwork",
    "Sample",
    "Score",
    "SecondOrderNetwork",
    "Sigmoid",
    "Status",
    "Tables",
    "Training",
    "TrainingSettings",
    "Transition",
    "Trial",
    "Verdict",
    "WeakEdge",
    "WordError",
    "audit",
    "audit_page",
    "audit_table",
    "check_certificate",
    "check_traces",
    "compare",
    "compile_machine",
    "complement",
    "complete",
    "compose",
    "concatenate",
    "conformance_suite",
    "convert",
    "count_words",
    "decompose",
    "describe",
    "determinize",
    "diff",
    "difference",
    "divergence",
    "draw",
    "draw_audit",
    "draw_wiring",
    "enumerate_words",
    "export_onnx",
    "extract",
    "extraction_page",
    "from_function",
    "from_graph",
    "from_regex",
    "from_torch",
    "grade",
    "hidden_states",
    "intersection",
    "is_empty",
    "is_subset",
    "learn",
    "load_machine",
    "load_network",
    "load_sample",
    "make_sample",
    "minimize",
    "named_machine",
    "plot_audits",
    "plot_hidden",
    "plot_run",
    "plot_training",
    "random_machine",
    "random_problem",
    "reverse",
    "sample_words",
    "save_machine",
    "save_network",
    "save_sample",
    "score",
    "star",
    "state_colors",
    "sweep",
    "to_arrays",
    "to_regex",
    "to_torch",
    "train",
    "trim",
    "union",
    "verify",
    "weight_bound",
]
