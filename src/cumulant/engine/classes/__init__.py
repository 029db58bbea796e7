"""Conditional models in which every row chooses among the same classes."""
