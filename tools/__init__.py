"""Scripts that build the manual and check a release. The Makefile runs them."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
