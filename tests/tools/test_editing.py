import pytest

import harness_lab as lab
from harness_lab.tools.editing import edit, replace_function

SOURCE = """import functools


class Circle:
    @functools.cache
    def area(self):
        return 0

    def name(self):
        return "circle"
"""


def test_method_is_replaced_with_its_imports_and_helpers():
    workspace = lab.Workspace({"a.py": SOURCE})
    code = "import math\ndef area(self):\n    return square(math.pi)\n"
    code += "def square(x):\n    return x * x\ndef unused(): ...\nprint(1)"
    replace_function(workspace, "a.py", "Circle.area", code)
    additions = "import math\n\n\ndef square(x):\n    return x * x\n\n\nclass"
    expected = SOURCE.replace("return 0", "return square(math.pi)").replace("class", additions)
    assert workspace.read("a.py") == expected


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("Circle.area", "def area(self):\n    return (", "syntax error"),
        ("Circle.area", "def area(self):\n    return 0  # fixed", "unchanged"),
        ("Circle.area", "def other(self): ...", "must define area"),
        ("area", "def area(self): ...", "It has: Circle.area, Circle.name"),
    ],
)
def test_invalid_replacement_changes_nothing(name, code, message):
    workspace = lab.Workspace({"a.py": SOURCE})
    with pytest.raises(ValueError, match=message):
        replace_function(workspace, "a.py", name, code)
    assert workspace.read("a.py") == SOURCE


@pytest.mark.parametrize(
    ("file", "old", "message"),
    [("a.py", "return 0", "Not saved"), ("a.py", "def", "2 times"), ("a.json", "1", "Not saved")],
)
def test_ambiguous_or_invalid_edit_is_rejected(file, old, message):
    workspace = lab.Workspace(files := {"a.py": SOURCE, "a.json": "[1]"})
    with pytest.raises(ValueError, match=message):
        edit(workspace, file, old, "(")
    assert workspace.files == files


def test_edit_matches_across_crlf_line_endings():
    workspace = lab.Workspace({"a.txt": "one\r\ntwo\r\n"})
    edit(workspace, "a.txt", "one\ntwo", "1\n2")
    assert workspace.read("a.txt") == "1\r\n2\r\n"
