"""The commands and tables in the grading manual work as printed."""

import re
import shlex

from harness_lab import settings
from tests.grading.classroom import (
    grades,
    hand_in,
    notebook,
    read_csv,
    requires_linux,
    solution,
    write_csv,
    write_zip,
)


def list_code_blocks(language):
    pages = (settings.COURSE_DIRECTORY / "docs" / n for n in ("grading.md", "grading-policy.md"))
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


@requires_linux
def test_every_documented_command_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(hand_in(tmp_path, {"hw1.ipynb": (work := notebook(solution()))}))
    write_zip(tmp_path / "submissions.zip", {"leeann_LATE_12_100_hw1.ipynb": work})
    header = [["Student", "ID", "Section", "HW1 (7)"], ["Points Possible", "", "", 22]]
    write_csv(tmp_path / "export.csv", [*header, ["Lee, Ann", 12, "A", ""]])
    commands = [
        shlex.split(line) for block in list_code_blocks("sh") for line in block.splitlines()
    ]
    assert len(commands) == 5
    adjustments, extensions = list_code_blocks("csv")
    for program, *arguments in commands:
        if "--due" in arguments:
            hand_in(tmp_path / "marks", {"adjustments.csv": adjustments})
            hand_in(tmp_path / "marks", {"extensions.csv": extensions})
        process = cli(*arguments)
        assert (program, process.returncode) == ("harness-lab", 0), process.stderr
        if "--gradebook" in arguments:
            assert read_csv(tmp_path / "marks/gradebook.csv", "ID")["12"]["HW1 (7)"] == "22.00"
    row = grades(tmp_path / "marks")["leeann_12"]
    assert (row["status"], row["react"], row["late"]) == ("graded", "6", "")
    assert (tmp_path / "autograder.zip").exists() and (tmp_path / "marks/similarity.html").exists()
    exec(list_code_blocks("python")[0], {})
