import html
import re

import pytest

import harness_lab as lab
from harness_lab.display.views import render_html
from harness_lab.errors import Unavailable

SCRIPT_TAG = "<script>alert('$1$')</script>"
REFERENCE = lab.load_harness("reference")


def test_views_escape_html_and_math():
    task = lab.Task(SCRIPT_TAG, {SCRIPT_TAG.replace("/", ""): SCRIPT_TAG}, lab.Expect(SCRIPT_TAG))
    harness = lab.Harness(system_prompt=SCRIPT_TAG, format="react", tools=["write"])
    model = lab.Scripted(
        [
            SCRIPT_TAG,
            f'Thought: {SCRIPT_TAG}\nAction: write("a", "{SCRIPT_TAG}")',
            f"Answer: {SCRIPT_TAG}",
        ]
    )
    results = lab.evaluate({SCRIPT_TAG: harness}, [task], model)
    outcome = results.outcomes[0]
    for value in (
        results,
        outcome,
        lab.show_task(task),
        lab.diff(lab.Harness(), harness),
        SCRIPT_TAG,
    ):
        assert "&lt;script&gt;" in render_html(value)
        assert "<script" not in render_html(value)
        assert "$" not in re.sub(r"(?s)<(pre|code)\b.*?</\1>", "", render_html(value))  # no MathJax
    assert lab.plot(results, "$x^$")._repr_png_().startswith(b"\x89PNG")


def test_trace_view_shows_every_request_message():
    model = lab.Scripted(["print(1)", "finish(2)"])
    trace = lab.Agent(lab.Harness(format="code", memory="Remember me"), model)("Go on")
    boxes = re.findall(r"(?s)<pre.*?>(.*?)</pre>", render_html(trace).replace("&#39;", "'"))
    for request in model.requests:
        assert all(message["content"] in boxes for message in request.messages)


def test_diff_shows_only_changed_files():
    old = lab.Harness(system_prompt="One\n-- two", memory="Same")
    assert repr(lab.diff(old, old.change(system_prompt="One\nthree"))).splitlines() == [
        "system_prompt.md",
        " One",
        "--- two",
        "+three",
    ]
    assert repr(lab.diff(old, old)) == "No changes."


def test_plots_draw_the_pass_rates():
    tasks = [lab.Task(str(n), check=lab.Expect("1")) for n in range(4)]
    results = lab.evaluate(
        {"a": lab.Harness(), "b": lab.Harness()}, tasks, lab.Scripted("10001110")
    )
    assert [bar.get_width() for bar in lab.plot(results).axes[0].patches] == [0.25, 0.75]
    points = lab.plot_cost(results).axes[0].lines
    assert [point.get_ydata()[0] for point in points] == [0.25, 0.75]
    assert len({point.get_marker() for point in points}) == 2


def test_workbench_runs_the_harness_selected_by_the_checkboxes():
    model = lab.Scripted(lambda request: "finish(1)")
    workbench = lab.workbench(REFERENCE, lab.load_tasks("files", 2), model)
    assert "File " in model.requests[0].messages[-1]["content"]
    outputs = []
    workbench.output.observe(lambda change: outputs.append(change.new), "value")
    for checkbox in workbench.checkboxes.values():
        checkbox.value = False
        workbench.button.click()
        assert workbench.error is None
    workbench.task_selector.value = 1
    workbench.button.click()
    assert model.requests[-1].messages[1:] == [lab.user(workbench.tasks[1].prompt)]
    assert any("Writing" in output and "finish(1)" in output for output in outputs)
    assert "Scorer" in outputs[-1]
    workbench.prompt.value = "My own question"
    workbench.button.click()
    assert "Scorer" not in workbench.output.value


@pytest.mark.parametrize(
    ("error", "traceback"), [(Unavailable("Start <it>."), False), (KeyError("<it>"), True)]
)
def test_callback_error_is_displayed_in_the_panel(error, traceback):
    def show(n=1):
        if n == 2:
            raise error
        return f"value {n}"

    panel = lab.explore(show, n=(1, 3))
    assert "value 1" in panel._repr_mimebundle_()["text/html"]
    panel.children[0].value = 2
    assert panel.error is error
    assert "&lt;it&gt;" in panel.output.value
    assert ("Traceback" in panel.output.value) is traceback
    panel.children[0].value = 3
    assert "value 3" in panel.output.value


def test_context_plot_sums_to_the_prompt_tokens():
    example = lab.Example(task="Go", turns=[lab.Turn(action="finish(1)")])
    harness = lab.Harness(format="code", examples=[example])
    trace = lab.Agent(harness, lab.Scripted(["print(1)", "finish(2)"]))("Go")
    bars = {bar.get_label(): bar.datavalues for bar in lab.plot_context(trace).axes[0].containers}
    assert list(sum(bars.values())) == pytest.approx([r.prompt_tokens for r in trace.replies()])
    assert [category for category in bars if not bars[category][0]] == ["actions", "observations"]
    assert bars["examples"][0] == bars["examples"][1]


def test_diagram_numbers_the_edges_of_the_path():
    edges = [("a", "$b^$"), ("$b^$", "a", "again"), ("a", "c"), ("x", "x")]
    figure = lab.diagram(edges, ["a", "$b^$", "a", "$b^$"])
    assert {"(1, 3)", "again (2)", "c", "x"} <= {t.get_text() for t in figure.axes[0].texts}
    for candidate in (figure, lab.diagram([])):
        assert candidate._repr_png_().startswith(b"\x89PNG")


def test_long_action_is_collapsed_without_losing_lines():
    code = "\n".join(f"x{n} = 1" for n in range(20))
    trace = lab.Agent(lab.Harness(format="code", max_steps=1), lab.Scripted([code]))("Go")
    visible, collapsed = (
        render_html(trace).partition("What the model saw")[0].split("12 more lines")
    )
    assert re.findall(r"x\d+ = 1", visible) == code.splitlines()[:8]
    assert re.findall(r"x\d+ = 1", collapsed) == code.splitlines()[8:]


def list_boxes(trace):
    """Return the (title, text) of each box before the first step's request."""
    markup = render_html(trace).partition("What the model saw")[0]
    boxes = re.findall(r"(?s)<b style[^>]*>(.*?)</b><pre.*?>(.*?)</pre>", markup)
    return [(title, html.unescape(text)) for title, text in boxes]


def test_trace_view_pairs_every_tool_call_with_its_observation():
    def invert(n: int) -> float:
        """Invert a number."""
        return 1 / n

    calls = [{"name": "invert", "arguments": {"n": n}} for n in (2, 4, 0)]
    harness = lab.Harness(format="native", tools=[invert], max_steps=1)
    trace = lab.Agent(harness, lab.Scripted([lab.Reply("", tool_calls=calls)]))("Go")
    assert list_boxes(trace)[1:] == [
        ("Action", "invert(n=2)"),
        ("Observation", "0.5"),
        ("Action", "invert(n=4)"),
        ("Observation", "0.25"),
        ("Action", "invert(n=0)"),
        ("Error", "Error: division by zero"),
    ]


def test_trace_view_shows_binary_large_and_deleted_files_without_their_content():
    task = lab.Task("Go", {"a.png": b"\xff\x00", "old.txt": "x", "same.txt": "y"})
    changes = {"a.png": b"\xfe\x00", "old.txt": None, "large.txt": "z" * 2_000_001}
    trace = lab.Trace(task, task.files.with_changes(changes))
    assert [text for _, text in list_boxes(trace)[-3:]] == [
        "a.png (binary, 2 bytes)",
        "large.txt (2,000,001 bytes)",
        "old.txt (deleted)",
    ]
    assert "Files changed: 3" in render_html(trace)
