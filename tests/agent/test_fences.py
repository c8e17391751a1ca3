from random import Random

import pytest

import harness_lab as lab
from harness_lab.agent.executor import collect_tools
from harness_lab.agent.fences import find_code_blocks
from harness_lab.agent.formats import FORMATS
from harness_lab.agent.parsing import ActionParseError

TOOLS = collect_tools(lab.Harness(format="fenced", tools=["write", "bash"]))
MARKDOWN = "# Usage\n```python\nprint(1)\n```\nIt's done."
PYTHON_SOURCES = [
    'write("a.md", "```")',
    f'write("a.md", """{MARKDOWN}""")',
    f"write('a.md', r'''\n{MARKDOWN}\n''')",
    'write("a.md", f"```{1}\\n```")',
    "# wrap it in ``` fences\nprint(1)",
    "x = 1 << 2  # it's a shift\nprint('\\'```')",
]
SHELL_SOURCES = [
    f"cat > a.md <<'EOF'\n{MARKDOWN}\nEOF",
    f'cat <<-"END" > a.md\n{MARKDOWN}\n\tEND\necho done',
    "echo '```' > a.md",
    "printf '%s' 'one\n```\ntwo'",
    "echo $((1 << n)); cat <<< word # it's fine",
]


def parse_code(format_name, text):
    [code] = FORMATS[format_name].parse(lab.Reply(text), TOOLS).action.arguments.values()
    return code


@pytest.mark.parametrize("format_name", ["fenced", "code"])
@pytest.mark.parametrize("source", PYTHON_SOURCES)
def test_backticks_in_python_strings_do_not_close_the_block(format_name, source):
    assert parse_code(format_name, f"Here's how:\n```python\n{source}\n```\nThat's it.") == source


@pytest.mark.parametrize("source", PYTHON_SOURCES)
def test_unfenced_python_may_contain_fences(source):
    assert parse_code("code", source) == source


@pytest.mark.parametrize("source", SHELL_SOURCES)
def test_backticks_in_heredocs_and_quotes_do_not_close_the_block(source):
    assert parse_code("fenced", f"```bash\n{source}\n```\nThat's it.") == source


def test_unterminated_heredoc_is_not_run():
    with pytest.raises(ActionParseError, match="EOF"):
        parse_code("fenced", "```bash\ncat > a.md <<EOF\nhalf\n```\nDone.")


@pytest.mark.parametrize("format_name", ["fenced", "code"])
@pytest.mark.parametrize(
    "text",
    [
        "```text\nnot code\n```\n```python\nprint(1)\n```",
        '```json\n{"a": 1}\n```\nThen:\n```py\nprint(1)\n```',
        "```markdown\n# A\n```python\nprint(2)\n```\n```\n```python\nprint(1)\n```",
        '```python title="a.py"\nprint(1)\n```\nSome prose\n',
        "````python\nprint(1)\n````",
        "~~~python\nprint(1)\n~~~",
        "Run: ```Python\r\nprint(1)```",
        "1. Run\n   ```python\n   print(1)\n   ```",
    ],
)
def test_first_block_in_an_executable_language_is_selected(format_name, text):
    assert parse_code(format_name, text) == "print(1)"


@pytest.mark.parametrize(
    ("format_name", "text"),
    [
        ("code", f'write("a.md", """{MARKDOWN}'),
        ("fenced", f"```bash\ncat > a.md <<EOF\n{MARKDOWN}"),
    ],
)
def test_truncated_reply_is_incomplete_despite_an_inner_fence(format_name, text):
    assert not FORMATS[format_name].has_complete_action(text)


def test_any_string_literal_survives_fencing():
    rng, pieces = Random(0), ["```", "```python\n", "\n", '"', "'", '"""', "\\", "#", "~~~", "a"]
    for _ in range(500):
        value = "".join(rng.choices(pieces, k=rng.randint(0, 8)))
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        source = "x = " + rng.choice([repr(value), f'"""{escaped}"""'])
        [block] = find_code_blocks(f"```python\n{source}\n```")
        assert (block.code, block.is_closed) == (source, True)
