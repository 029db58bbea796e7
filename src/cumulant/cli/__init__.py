"""The `cumulant` command."""

from cumulant.cli.app import main

__all__ = ["main"]
