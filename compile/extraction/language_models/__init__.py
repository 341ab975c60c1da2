"""Probabilistic machines from next-symbol predictors."""
