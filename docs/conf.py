"""Sphinx's settings for the manual's site, which `make docs` builds."""

import importlib
import re
from collections.abc import Iterator
from types import ModuleType

from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

import coop_envs

PACKAGES = ("coop_envs", "coop_training", "coop_analysis", "coop_studies")

project = "coop-envs"
author = "The coop-envs authors"
copyright = f"2026, {author}"
release = coop_envs.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton", "sphinx_design"]
exclude_patterns = ["_build"]

myst_enable_extensions = ["colon_fence"]
myst_heading_anchors = 4
smartquotes = False  # it would turn the two hyphens of an option into a dash
nb_execution_mode = "off"  # the notebook holds its outputs, and the tests run it

default_role = "code"  # docstrings mark code as Markdown does
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_numpy_docstring = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"coop-envs {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_sourcelink = False
copybutton_exclude = ".linenos, .gp, .go"


def caption_files(app: Sphinx, page: str, source: list[str]) -> None:
    """Shows the name in a block such as "```python mine.py" as that block's caption."""
    source[0] = re.sub(r"(?m)^```(\w+) (\S+)$", r"```{code-block} \1\n:caption: \2\n", source[0])


def keep_colons(app: Sphinx, kind: str, name: str, value: object, options: object, lines: list[str]) -> None:
    """Gives results and attributes an empty type, or Napoleon would take the words before any colon for one."""
    if lines and kind in ("attribute", "property"):
        lines[0] = f": {lines[0]}"
    for number, line in enumerate(lines[:-1]):
        if line in ("Returns:", "Yields:"):
            lines[number + 1] = f"    : {lines[number + 1].strip()}"


def skip_bare_fields(app: Sphinx, kind: str, name: str, value: object, *_: object) -> bool | None:
    """Leaves out the fields of named tuples that have only Python's stock docstring."""
    return True if str(value.__doc__).startswith("Alias for field number") else None


def public_names(package: ModuleType) -> Iterator[str]:
    """Yields the full name of all that a package and its exported subpackages export."""
    for name in package.__all__:
        if isinstance(value := getattr(package, name), ModuleType):
            yield from public_names(value)
        else:
            yield f"{package.__name__}.{name}"


def check_reference(app: Sphinx, environment: BuildEnvironment) -> None:
    """Warns of each public name that the reference lacks."""
    documented = environment.domains.python_domain.objects
    for package in PACKAGES:
        for name in public_names(importlib.import_module(package)):
            if name not in documented or documented[name].aliased:
                logging.getLogger(__name__).warning(
                    "%s is public, but no page in docs/reference has it", name
                )


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", caption_files)
    app.connect("autodoc-process-docstring", keep_colons, priority=0)
    app.connect("autodoc-skip-member", skip_bare_fields)
    app.connect("env-check-consistency", check_reference)
