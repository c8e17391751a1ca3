"""Chromium drives real JupyterLab, and the decks: `pytest -m browser`."""

import re
import shutil

import nbformat
import pytest
from nbformat import v4

from harness_lab.course.slides.deck import write_decks
from harness_lab.notebooks import METADATA, find_lessons
from tests.jupyter_server import run_jupyter_server

pytestmark = pytest.mark.browser
HTML_PAYLOAD = '<img src=x onerror="window.hit=1"><b id=bold>$x^2$</b></pre></script>'
HTML_REPLY_SOURCE = f"""import harness_lab as lab
def run():
    model = lab.Scripted(lambda request: {HTML_PAYLOAD!r})
    return lab.Agent(lab.Harness(), model)("Say something")
run()"""


@pytest.fixture(scope="module")
def browser():
    from playwright import sync_api

    executable = shutil.which("chromium") or shutil.which("google-chrome")
    assert executable, "Install Chromium, and put it on the PATH."
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lab") / "my course 課程"
    with run_jupyter_server(directory) as client:
        yield directory, client


class JupyterLabPage:
    def __init__(self, page, directory, client):
        self.page, self.directory, self.base_url = page, directory, client.base_url

    @property
    def notebook(self):
        return self.page.locator(f"#{self.page.evaluate('jupyterapp.shell.currentWidget.id')}")

    def execute_command(self, name):
        self.page.evaluate("async name => { await jupyterapp.commands.execute(name) }", name)

    def open(self, path):
        self.page.goto(f"{self.base_url}/lab/tree/{path}?token=t&reset")
        self.wait_until_idle(path)

    def wait_until_idle(self, path):
        self.page.wait_for_function(
            """path => { const widget = window.jupyterapp?.shell.currentWidget
            return widget?.context?.path == path
                && widget.sessionContext.session?.kernel?.status == "idle" }""",
            arg=path,
        )

    def run_lesson(self, number):
        self.open(f"notebooks/{find_lessons([number])[0].name}")
        self.execute_command("notebook:run-all-cells")

    def run_cells(self, name, *sources):
        cells = [v4.new_code_cell(source) for source in sources]
        nbformat.write(v4.new_notebook(cells=cells, metadata=METADATA), self.directory / name)
        self.open(name)
        self.execute_command("notebook:run-all-cells")

    def get_cell_output(self, text):
        """Scroll to the code cell that contains `text`, and return a locator for its output."""
        self.page.evaluate(
            """async text => { const notebook = jupyterapp.shell.currentWidget.content
            notebook.activeCellIndex = notebook.widgets.findIndex(
                cell => cell.model.type == "code" && cell.model.sharedModel.source.includes(text))
            await notebook.scrollToItem(notebook.activeCellIndex) }""",
            text,
        )
        return self.notebook.locator(".jp-Cell.jp-mod-active .jp-OutputArea")

    def assert_no_errors(self):
        """Assert that no cell output or widget has an error, including those out of view."""
        errors = self.page.evaluate(
            """() => jupyterapp.shell.currentWidget.content.widgets.flatMap(cell => [
            ...(cell.model.outputs?.toJSON() ?? [])
                .filter(output => output.ename || output.name == "stderr").map(JSON.stringify),
            ...[...cell.outputArea?.node.querySelectorAll("[role=alert]") ?? []]
                .map(alert => alert.textContent)])"""
        )
        assert errors == []


@pytest.fixture
def lab(page, server):
    yield JupyterLabPage(page, *server)
    for session in server[1].get("/api/sessions").json():
        server[1].delete(f"/api/sessions/{session['id']}", timeout=60)


def expect(locator):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=30_000)
    return sync_api.expect(locator)


def test_solving_an_exercise_updates_the_course_map(lab):
    lab.page.goto(f"{lab.base_url}/?token=t")
    lab.wait_until_idle("course_map.ipynb")
    expect(lab.notebook).to_contain_text("You have solved 0 of")
    expect(lab.notebook).to_contain_text("思維鏈")
    lab.notebook.get_by_role("link", name="Model plus harness").first.click()
    lab.wait_until_idle("notebooks/01_model_plus_harness.ipynb")
    solution = (lab.directory / "solutions/01_model_plus_harness.py").read_text(encoding="utf-8")
    lab.get_cell_output("def head_and_tail")
    lab.page.evaluate(
        "code => jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel.source = code",
        f"import harness_lab as lab\n{solution}\nlab.check(head_and_tail)",
    )
    lab.execute_command("notebook:run-cell")
    lab.execute_command("docmanager:save")
    lab.page.get_by_role("tab", name="course_map").click()
    lab.wait_until_idle("course_map.ipynb")
    lab.execute_command("notebook:run-all-cells")
    expect(lab.notebook).to_contain_text("You have solved 1 of")


def test_workbench_runs_a_task_and_reports_a_missing_recording(lab):
    lab.run_lesson("01")
    workbench = lab.get_cell_output("lab.workbench(")
    workbench.locator("select").select_option(index=4)
    expect(workbench.locator("textarea")).to_have_value(re.compile("total revenue"))
    workbench.get_by_role("button", name="Run").click()
    expect(workbench.locator(".widget-html").last).to_contain_text("total revenue")
    expect(workbench).to_contain_text("Scorer")
    lab.assert_no_errors()
    workbench.locator("textarea").fill("A question that nobody recorded")
    workbench.get_by_role("button", name="Run").click()
    expect(workbench.get_by_role("alert")).to_have_text(
        re.compile("^This request has no recording")
    )


def test_slider_steps_through_a_trace(lab):
    lab.run_lesson("03")
    trace = lab.get_cell_output("lab.explore(unfolded")
    expect(trace).to_contain_text("Step 1")
    expect(trace).not_to_contain_text("Step 2")
    trace.get_by_role("slider").press("ArrowRight")
    expect(trace).to_contain_text("Step 2")
    expect(trace).not_to_contain_text("Stop reason")
    trace.get_by_role("slider").press("End")
    expect(trace).to_contain_text("Stop reason: finished")
    trace.get_by_text("What the model saw").first.click()
    expect(trace.get_by_text("The actions are:").first).to_be_visible()
    lab.assert_no_errors()


def test_memory_sliders_update_the_ranking(lab):
    lab.run_lesson("04")
    panel = lab.get_cell_output("lab.explore(ranking")
    output = panel.locator(".widget-html").last
    expect(panel.get_by_role("slider")).to_have_count(3)
    for slider in panel.get_by_role("slider").all():
        before = output.inner_html()
        slider.press("End" if slider.get_attribute("aria-valuenow") == "1.0" else "Home")
        for _ in range(150):
            if output.inner_html() != before:
                break
            lab.page.wait_for_timeout(200)
        assert output.inner_html() != before
        lab.assert_no_errors()


def test_callback_error_is_displayed_and_detected(lab):
    lab.run_cells("a.ipynb", "import harness_lab as lab\nlab.explore(lambda n=1: 1 / n, n=(0, 2))")
    panel = lab.get_cell_output("explore")
    lab.assert_no_errors()
    panel.get_by_role("slider").press("ArrowLeft")
    expect(panel.get_by_role("alert")).to_contain_text("ZeroDivisionError")
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        lab.assert_no_errors()


def test_missing_recording_prints_one_line(lab):
    lab.run_cells("b.ipynb", 'import harness_lab as lab\nlab.load_model().chat("Not recorded")')
    expect(output := lab.get_cell_output("chat")).to_contain_text("has no recording")
    [line] = output.inner_text().strip().splitlines()
    assert "ollama serve" in line


def test_model_html_is_escaped_in_the_notebook_and_its_deck(lab):
    lab.run_cells("c.ipynb", HTML_REPLY_SOURCE, "lab.explore(run)", "print(run().answer)")
    for source in ("def run", "explore", "print("):
        expect(lab.get_cell_output(source)).to_contain_text(HTML_PAYLOAD)
    assert not lab.page.evaluate("window.hit || document.getElementById('bold')")
    lab.execute_command("docmanager:save")
    [deck] = write_decks([lab.directory / "c.ipynb"], lab.directory)
    lab.page.goto(deck.as_uri())
    for _ in range(3):
        expect(lab.page.locator("#stage .output")).to_contain_text(HTML_PAYLOAD)
        assert not lab.page.evaluate("window.hit || document.getElementById('bold')")
        lab.page.keyboard.press("ArrowRight")


# Visits every page of a deck, and returns the text and images that are clipped on all pages.
FIND_CLIPPED_CONTENT = """async () => {
  const stage = document.getElementById("stage"), footer = stage.querySelector("footer");
  const inside = (box, frame) => box.left > frame.left - 1 && box.right < frame.right + 1
    && box.top > frame.top - 4 && box.bottom < frame.bottom + 4;
  const boxes = (node) => {
    if (node.tagName) return [node.getBoundingClientRect()];
    const range = new Range();
    range.selectNodeContents(node);
    return [...range.getClientRects()].filter((box) => box.width > 20);
  };
  const nodes = new Map();
  let position, pageCount = 0;
  while (position != footer.textContent) {
    position = footer.textContent;
    await Promise.all([...stage.querySelectorAll("img")].map((image) => image.decode()));
    for (const frame of stage.querySelectorAll("h1, .window")) {
      for (const walker = document.createTreeWalker(frame); walker.nextNode(); ) {
        const node = walker.currentNode;
        if (!(node.tagName == "IMG" || node.data?.trim()) || !node.parentElement.checkVisibility()
          || node.parentElement.matches("details:not([open])")) continue;
        const seen = nodes.get(node)?.seen ?? [], limit = frame.getBoundingClientRect();
        const visible = boxes(node).map((box, n) => seen[n] || inside(box, limit));
        nodes.set(node, {position, seen: visible});
      }
    }
    pageCount++;
    dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
  }
  const clipped = [...nodes].filter(([, entry]) => entry.seen.includes(false));
  const describe = ([node, entry]) => `${entry.position}: ${node.data ?? "an image"}`;
  return [pageCount, clipped.map(describe)];
}"""


@pytest.mark.parametrize("path", find_lessons([]), ids=lambda path: path.stem)
def test_deck_works_offline_and_no_slide_overflows(page, path, tmp_path):
    [deck], problems = write_decks([path], tmp_path), []
    page.context.set_offline(True)
    page.on("request", lambda request: request.url == deck.as_uri() or problems.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.goto(deck.as_uri())
    page_count, clipped = page.evaluate(FIND_CLIPPED_CONTENT)
    assert page_count > 20
    assert (clipped, problems) == ([], [])


def test_oversized_slides_are_paginated_and_clipping_is_detected(page, tmp_path):
    wide = "|".join(["", *["unbreakable"] * 20, "\n", *["-"] * 20, ""])
    long = v4.new_code_cell("x", outputs=[v4.new_output("stream", text=f"{'y' * 300}\n" * 40)])
    cells = [v4.new_markdown_cell(f"## {'Long title ' * 9}\n\n{wide}"), long]
    nbformat.write(v4.new_notebook(cells=cells), path := tmp_path / "long.ipynb")
    [deck] = write_decks([path], tmp_path)
    page.goto(deck.as_uri())
    page_count, clipped = page.evaluate(FIND_CLIPPED_CONTENT)
    assert (page_count > 4, clipped) == (True, [])
    page.add_style_tag(content="pre { white-space: pre }")
    page.keyboard.press("Home")
    assert page.evaluate(FIND_CLIPPED_CONTENT)[1]


def test_speaker_notes_appear_only_in_the_speaker_window(page, tmp_path):
    page.goto(write_decks(find_lessons(["01"]), tmp_path)[0].as_uri())
    with page.expect_popup() as opened:
        page.keyboard.press("s")
    expect(opened.value.locator("body")).to_contain_text("When an agent fails")
    expect(page.get_by_text("When an agent fails")).to_be_hidden()
    opened.value.keyboard.press("ArrowRight")
    expect(page.locator("#stage h1")).to_have_text("1. A failure")
    expect(opened.value.locator("h2")).to_contain_text("A failure")
