"""Small language models, trained on the words of a known probabilistic DFA."""

import numpy as np
import torch
from measure import ROOT
from probabilistic_machines import reber_source

import neuromata as nm

CACHE = ROOT / "build" / "language-models"
POSITIONS, WIDTH, STEPS, BATCH = 64, 48, 3000, 48


def source(states, seed):
    """Reber for `states` = 0. Else a sparse random machine whose states may share distributions."""
    if not states:
        return reber_source()
    generator = np.random.default_rng([states, seed])
    width = int(generator.integers(2, 7))
    while True:
        possible = generator.random((states, width + 1)) < [*[max(0.5, 1.6 / width)] * width, 0.4]
        # Even seeds choose evenly, so that only what follows tells many states apart.
        weights = possible * (generator.uniform(0.15, 1, possible.shape) if seed % 2 else 1.0)
        if not weights.any(axis=1).all():
            continue
        targets = generator.integers(states, size=(states, width))
        tables = nm.Tables.probabilistic(targets, weights / weights.sum(axis=1, keepdims=True))
        machine = nm.minimize(nm.ProbabilisticDFA.from_tables(tables, "abcdef"[:width]))
        if machine.state_count == nm.trim(machine.support()).state_count == states:
            lengths = list(map(len, machine.sample(300, max_length=POSITIONS)))
            if 4 <= np.mean(lengths) <= 10:
                return machine


class LSTM(torch.nn.Module):
    def __init__(self, tokens):
        super().__init__()
        self.embedding = torch.nn.Embedding(tokens, WIDTH)
        self.rnn = torch.nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.head = torch.nn.Linear(WIDTH, tokens)

    def forward(self, tokens):
        return self.head(self.rnn(self.embedding(tokens))[0])


def gpt2(tokens):
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=tokens,
        n_positions=POSITIONS,
        n_embd=WIDTH,
        n_layer=3,
        n_head=4,
        bos_token_id=tokens - 2,
        eos_token_id=tokens - 1,
        resid_pdrop=0,
        embd_pdrop=0,
        attn_pdrop=0,
    )
    return GPT2LMHeadModel(config)


def trained(architecture, states, seed):
    """The source, and the model as a network. The weights are kept under build/."""
    machine = source(states, seed)
    bos, eos = len(machine.inputs), len(machine.inputs) + 1
    torch.manual_seed(seed)
    model = {"LSTM": LSTM, "GPT-2": gpt2}[architecture](eos + 1)
    path = CACHE / f"{architecture}-{states}-{seed}.pt"
    if not path.exists():
        words = machine.sample(STEPS * BATCH, seed=seed + 1, max_length=POSITIONS)
        fit(model, [[bos, *map(machine.inputs.index, word), eos][:POSITIONS] for word in words])
        CACHE.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path))
    return machine, nm.from_torch(
        model.eval(), machine.inputs, bos=bos, eos=eos, language_model=True
    )


def fit(model, rows):
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=STEPS)
    for step in range(STEPS):
        batch = sorted(rows[step * BATCH : (step + 1) * BATCH], key=len)
        optimiser.zero_grad()
        # The few long words go by themselves, which spares most of the padding.
        for part in (batch[: -BATCH // 6], batch[-BATCH // 6 :]):
            tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, part)), True, -100)
            result = model(tokens[:, :-1].clamp(min=0))
            logits = getattr(result, "logits", result).transpose(1, 2)
            torch.nn.functional.cross_entropy(logits, tokens[:, 1:], reduction="sum").backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0 * BATCH)
        optimiser.step()
        schedule.step()
