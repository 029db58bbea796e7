"""Distributions over the cells of a table, which a junction tree may hold in parts."""
