"""Rows that are not all in memory: a pass over them is a map over shards and an ordered merge."""
