"""The same problems, for rows that are in shards. The solver is the same too."""
