"""Widgets that display callback errors, and fall back to static HTML without a kernel."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets

from harness_lab.display.pages import STATIC_WIDGET_NOTICE
from harness_lab.display.views import render_html
from harness_lab.errors import LabError


class Panel(widgets.VBox):  # type: ignore[misc]
    """A column of controls above an HTML output."""

    def __init__(self, controls: Sequence[widgets.Widget]) -> None:
        self.output = widgets.HTML()
        self.output.add_class("jp-RenderedHTMLCommon")  # JupyterLab's table styles
        self.error: Exception | None = None
        super().__init__([*controls, self.output])

    @contextmanager
    def display_errors(self) -> Iterator[None]:
        """Show an exception in the output. Jupyter would only write it to its log console."""
        self.error = None
        try:
            yield
        except Exception as error:
            self.error = error
            message = str(error) if isinstance(error, LabError) else traceback.format_exc()
            self.output.value = f'<div role="alert">{render_html(message)}</div>'

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        static_html = STATIC_WIDGET_NOTICE + self.output.value
        bundle = super()._repr_mimebundle_(**options)
        return {**bundle, "text/plain": "<interactive panel>", "text/html": static_html}


def explore(function: Callable[..., object], **controls: Any) -> Panel:
    """Show the result of a function, and call it again whenever a control changes.

    Args:
        function: Returns a trace, results, a plot, a table, text, or a tuple of those.
        **controls: A control for each parameter of `function`: a list of choices, `(low, high)`
            for a slider, a bool, a string, or a widget.
    """
    parameters = inspect.signature(function).parameters
    control_widgets = {
        name: _create_control(name, specification, parameters[name].default)
        for name, specification in controls.items()
    }
    panel = Panel(list(control_widgets.values()))

    def render() -> None:
        panel.output.value = render_html(
            function(**{name: control_widgets[name].value for name in control_widgets})
        )

    def on_change(_: object) -> None:
        with panel.display_errors():
            render()

    render()  # An exception in the first call propagates, so that the cell fails.
    for control in control_widgets.values():
        control.observe(on_change, "value")
    return panel


def _create_control(name: str, specification: Any, default: object) -> widgets.Widget:
    if isinstance(specification, widgets.Widget):
        return specification
    control = widgets.interactive.widget_from_abbrev(specification, default)
    control.description = name.replace("_", " ")
    control.style.description_width = "9em"
    control.layout.width = "min(60em, 98%)" if isinstance(specification, str) else "32em"
    if isinstance(specification, str):
        control.continuous_update = False  # Update on Enter, because a change may call the model.
    return control
