"""One module a command. Its `run` has the flags as parameters and the help as docstring."""
