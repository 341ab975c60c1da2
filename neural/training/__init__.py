"""Training second-order networks that form discrete states (Das and Mozer's DOLCE)."""
