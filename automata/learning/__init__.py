"""Learning machines from examples, and in `active/` from a teacher's answers.

Nothing here knows of networks. A *table* is a machine under construction: a row for each state with
a target for each symbol. `learn`, in `learner.py`, works in layers:

- `prefix_tree.py` holds the sample, and `description.py` prices a table against it in bits.
- `merging.py` makes a table from the tree, and `edge_search.py` improves one. Each has its kernels.
- `attempts.py` does the one and then the other, and `workers.py` runs attempts side by side.
- `search.py` chooses the attempts. It draws on `noise.py`, `random_walks.py` and `long_traces.py`.
- `cross_validation.py` checks the search on labels or traces that it has not seen. For unlabelled
  words `event_logs.py` does that, and `smoothing.py` turns their counts into probabilities.
"""
