"""Conditional maximum entropy: models of P(y | x)."""
