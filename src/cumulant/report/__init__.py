"""One self-contained web page about a set of weights."""
