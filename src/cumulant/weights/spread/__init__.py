"""Weights for rows that are in shards."""
