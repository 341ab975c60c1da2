"""What a Hugging Face model's configuration and generation settings say of its answers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.kind_traits import DECISIONS
from neuromata.neural.adapters.scores import LOGITS
from neuromata.neural.adapters.token_model import NOT_CAUSAL
from neuromata.neural.adapters.vocabulary import Interface, checked_tokens, named_tokens

SEQUENCE, TOKEN = "SEQUENCE_CLASSIFICATION", "TOKEN_CLASSIFICATION"
CAUSAL, MASKED = "CAUSAL_LM", "MASKED_LM"
"""The kinds of head, as `transformers` names its tables of model classes."""


def head_of(class_name: str) -> str | None:
    """Return the kind of head of a class of `transformers`, or None if it has none of the four."""
    tables = vars(import_extra("transformers.models.auto.modeling_auto", "hf"))
    for head in (SEQUENCE, TOKEN, CAUSAL, MASKED):
        if class_name in tables[f"MODEL_FOR_{head}_MAPPING_NAMES"].values():
            return head
    return None


def configured(interface: Interface, module: Any) -> Interface:
    """Add to the interface what a module's configuration says, if it is a Hugging Face model."""
    config = getattr(module, "config", None)
    if config is None or not hasattr(config, "model_type"):
        return interface
    base = next((c for c in type(module).__mro__ if c.__module__.startswith("transformers.")), None)
    # A subclass with a forward of its own may do anything with the logits.
    is_unchanged = getattr(base, "forward", None) is type(module).forward
    head = head_of(base.__name__) if base and is_unchanged else None
    interface = replace(
        interface,
        positions=_positions(module),
        has_known_head=bool(head),
        tags_symbols=head == TOKEN,
    )
    if (automaton := getattr(config, "automaton", None)) is not None:
        try:
            interface = _of_automaton(interface, automaton, config.bos_token_id)
        except (LookupError, TypeError, AttributeError) as error:
            raise NeuromataError(
                f'the configuration\'s "automaton" is damaged: {error!r}'
            ) from None
    if interface.language_model and head in (SEQUENCE, TOKEN, MASKED):
        raise NeuromataError(NOT_CAUSAL if head == MASKED else "a classifier is no language model")
    if interface.language_model and interface.inputs is not None:
        interface = _generating(interface, module)
    if head in (SEQUENCE, TOKEN):
        interface = _classifying(interface, config)
    return replace(interface, scores=interface.scores or (LOGITS if head else None))


def allow_batches(module: Any) -> None:
    """Give a causal classifier a dummy padding token, without which it refuses several words."""
    config = getattr(module, "config", None)
    classifies = type(module).__name__.endswith("ForSequenceClassification")
    if classifies and config is not None and getattr(config, "pad_token_id", 0) is None:
        config.pad_token_id = -1


def _positions(module: Any) -> int | None:
    """Return the most tokens that the model takes, if its configuration states that."""
    positions = getattr(module.config, "max_position_embeddings", None)
    if not isinstance(positions, int) or positions <= 0:
        return None
    rope = getattr(module.config, "rope_scaling", None) or {}
    if rope.get("rope_type", rope.get("type")) == "longrope":
        # Past this length it computes all places anew, so earlier ones depend on later tokens.
        short = "original_max_position_embeddings"
        return int(rope.get(short) or getattr(module.config, short, positions))
    # RoBERTa and its like number the places from after the padding token.
    tables = (part for name, part in module.named_modules() if name.endswith("position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)
    return positions if padding is None else positions - int(padding) - 1


def _generating(interface: Interface, module: Any) -> Interface:
    """Add the first token and the end tokens that `generate` would use, unless they are given."""
    assert interface.inputs is not None
    sources = getattr(module, "generation_config", None), module.config
    size = getattr(module.config.get_text_config(), "vocab_size", 0)

    def tokens(name: str) -> list[int]:
        found = next((t for s in sources if (t := getattr(s, name, None)) is not None), None)
        # A small model often keeps a default from a large one, which it has no token for.
        return [token for token in dict.fromkeys(checked_tokens(found, name)) if token < size]

    taken = named_tokens(interface.inputs, "input")[1]
    ends = [token for token in tokens("eos_token_id") if token not in taken]
    return replace(
        interface,
        bos=tokens("bos_token_id") if interface.bos is None else interface.bos,
        eos=ends if interface.eos is None else interface.eos,
    )


def _classifying(interface: Interface, config: Any) -> Interface:
    """Add a classifier's labels as the outputs, or one as what accepts, as `pipeline` has it."""
    labels = [str(label) for _, label in sorted(config.id2label.items())]
    problem, given = getattr(config, "problem_type", None), interface.outputs
    if problem == "regression" and (interface.scores is None or len(labels) > 1):
        raise NeuromataError(
            "its problem_type is regression, so no threshold is known; for a single number, "
            "--scores (scores=) logits accepts above 0, and probabilities above 0.5"
        )
    named = [] if given is None or isinstance(given, Mapping) else list(given)
    chosen = named[0] if len(named) == 1 and named[0] in labels else None
    if problem == "multi_label_classification" and len(labels) > 1:
        if chosen is None:
            raise NeuromataError(
                f"it is multi-label, so each of {listed(labels, 4)} has its own answer; name the "
                "one that accepts with --outputs (outputs=)"
            )
        return _accepting(interface, labels, [chosen])
    if chosen is not None and len(labels) <= 2:
        return _accepting(
            interface, labels, [*(label for label in labels if label != chosen), chosen]
        )
    if sorted(named) == sorted(labels):
        return replace(interface, outputs={label: labels.index(label) for label in named})
    if given is not None:
        return interface
    if len(labels) > (1 if interface.tags_symbols else 2):
        return replace(interface, outputs=labels)
    return _accepting(interface, labels, labels)


def _accepting(interface: Interface, labels: list[str], read: list[str]) -> Interface:
    """Return an acceptor's interface, which compares the labels in `read` and accepts the last."""
    outputs = {label: labels.index(label) for label in read}
    return replace(interface, outputs=outputs, kind="dfa", accepting_label=read[-1])


def _of_automaton(interface: Interface, automaton: Any, bos: int) -> Interface:
    """Add the tokens that a model which we compiled lists in its `config.automaton`."""
    known = dict(sorted(automaton["inputs"].items(), key=lambda item: item[1]))
    inputs = known if interface.inputs is None else interface.inputs
    if not isinstance(inputs, Mapping):
        if unknown := [name for name in inputs if name not in known]:
            raise NeuromataError(f"the inputs are {listed(known)}, and not {listed(unknown)}")
        inputs = {name: known[name] for name in inputs}
    fillers = checked_tokens(automaton.get("fillers"), "each filler")
    interface = replace(
        interface,
        inputs=inputs,
        bos=bos if interface.bos is None else interface.bos,
        fillers=fillers,
        positions=interface.positions and 1 + (interface.positions - 1) // (1 + len(fillers)),
    )
    if interface.language_model or automaton.get("kind") == "predictor":
        return replace(interface, language_model=True)
    if isinstance(interface.outputs, Mapping):
        return interface
    order = automaton.get("output_order", automaton["outputs"])
    outputs = {name: automaton["outputs"][name] for name in order}
    kind = automaton.get("kind", "dfa" if set(outputs) == set(DECISIONS) else "mealy")
    if kind == "dfa":
        outputs = {name: outputs[name] for name in DECISIONS}
    undefined = checked_tokens(automaton.get("undefined"), "undefined")
    return replace(interface, outputs=outputs, kind=kind, undefined=next(iter(undefined), None))
