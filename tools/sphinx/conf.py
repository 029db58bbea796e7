"""Sphinx's settings, for `tools/site.py`."""

from importlib.metadata import version as version_of

from pygments.lexers import TextLexer

project = "cumulant"
release = version_of(project)

extensions = ["myst_parser"]
myst_enable_extensions = ["colon_fence"]
myst_heading_anchors = 3
# It would turn a flag's two hyphens into a dash.
smartquotes = False
highlight_language = "none"
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_show_sphinx = False
# Summaries fetch each page, which browsers refuse for a site opened from disk.
html_show_search_summary = False


def setup(app):
    app.add_lexer("csv", TextLexer)
