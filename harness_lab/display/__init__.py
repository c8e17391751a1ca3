"""HTML views, plots and widgets for traces, results and harnesses."""

from importlib import import_module

_RENDERED_TYPES = (
    ("harness_lab.agent.trace", "Trace"),
    ("harness_lab.evaluation.results", "Outcome"),
    ("harness_lab.evaluation.results", "Results"),
)


def register() -> None:
    """Register HTML formatters with IPython by type name, so that no type imports `display`."""
    shell = import_module("IPython").get_ipython()
    for module, name in _RENDERED_TYPES if shell else ():
        formatter = shell.display_formatter.formatters["text/html"]
        formatter.for_type_by_name(module, name, _render_lazily)


def _render_lazily(value: object) -> str:
    from harness_lab.display.views import render_html

    return render_html(value)
