"""A widget for ablations: toggle the components of a harness, run a task, stream its trace."""

import time
from collections.abc import Sequence

import ipywidgets as widgets

from harness_lab.agent.harness import Harness
from harness_lab.agent.loop import Agent
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.context.harness_directory import IN_FILES
from harness_lab.display.views import render_html, render_trace
from harness_lab.display.widgets import Panel
from harness_lab.errors import InvalidInputError
from harness_lab.evaluation.runner import score_trace
from harness_lab.models.base import Model
from harness_lab.models.cache import load_model

COMPONENTS = (*IN_FILES, "tools", "nearest_examples", "preview_files", "retries")
RENDER_INTERVAL_SECONDS = 0.1


class Workbench(Panel):
    def __init__(self, harness: Harness, tasks: Sequence[Task], model: Model) -> None:
        self.base_harness, self.tasks, self.model = harness, tasks, model
        narrow, wide = {"width": "11em"}, {"width": "min(60em, 98%)"}
        self.checkboxes = {
            component: widgets.Checkbox(
                True, description=component.replace("_", " "), indent=False, layout=narrow
            )
            for component in COMPONENTS
            if getattr(harness, component)
        }
        options = [
            (f"{i + 1}. {task.family or task.prompt[:40]}", i) for i, task in enumerate(tasks)
        ]
        self.task_selector = widgets.Dropdown(options=options)
        self.prompt = widgets.Textarea(tasks[0].prompt, layout=wide)
        self.button = widgets.Button(description="Run", button_style="primary", icon="play")
        checkboxes = widgets.HBox(list(self.checkboxes.values()), layout={"flex_flow": "row wrap"})
        super().__init__([checkboxes, widgets.HBox([self.task_selector, self.button]), self.prompt])
        self.task_selector.observe(self._on_task_change, "value")
        self.button.on_click(self._on_run_click)
        self.run()

    @property
    def harness(self) -> Harness:
        """The base harness without the components whose checkboxes are cleared."""
        disabled = [
            component for component, checkbox in self.checkboxes.items() if not checkbox.value
        ]
        changes = {component: Harness.model_fields[component].default for component in disabled}
        if "nearest_examples" in disabled:  # Keep the example count, without retrieval.
            changes.setdefault(
                "examples", self.base_harness.examples[: self.base_harness.nearest_examples]
            )
        if "tools" in disabled:
            changes.setdefault(
                "subagents", [a.change(tools=None) for a in self.base_harness.subagents]
            )
        return self.base_harness.change(**changes)

    def run(self) -> None:
        task = self.tasks[self.task_selector.value]
        if self.prompt.value != task.prompt:  # The scorer applies only to the original prompt.
            task = Task(self.prompt.value, task.files)
        trace, partial_reply, last_render_time = Trace(task, task.files), "", 0.0

        def on_text(chunk: str) -> None:
            nonlocal partial_reply, last_render_time
            partial_reply += chunk
            if time.monotonic() - last_render_time > RENDER_INTERVAL_SECONDS:
                self.output.value, last_render_time = (
                    render_trace(trace, partial_reply),
                    time.monotonic(),
                )

        self.output.value = render_trace(trace, "…")
        for trace in Agent(self.harness, self.model).stream(task, on_text):
            self.output.value, partial_reply = render_trace(trace, "…"), ""
        self.output.value = render_html(score_trace("workbench", task, trace))

    def _on_task_change(self, _: object) -> None:
        self.prompt.value = self.tasks[self.task_selector.value].prompt

    def _on_run_click(self, _: object) -> None:
        self.button.disabled = True
        try:
            with self.display_errors():
                self.run()
        finally:
            self.button.disabled = False


def workbench(harness: Harness, tasks: Sequence[Task], model: Model | None = None) -> Workbench:
    """Show a widget that runs a task with any subset of a harness's components.

    Args:
        harness: The full harness. Each component that it uses gets a checkbox.
        tasks: The tasks to choose from. The first one runs immediately.
        model: The model to run. Defaults to `load_model()`.
    """
    if not tasks:
        raise InvalidInputError(
            "The workbench has no tasks; pass some, such as load_tasks('files')."
        )
    return Workbench(harness, tasks, model or load_model())
