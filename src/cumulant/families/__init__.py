"""Named exponential families, and the ways to make more of them."""
