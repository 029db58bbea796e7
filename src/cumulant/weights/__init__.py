"""Maximum entropy over the rows of a table."""
