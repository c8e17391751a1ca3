import pytest

import harness_lab as lab
from harness_lab.evaluation.suites.specs import OUTPUT_INSTRUCTION_TEMPLATES


def run_reference(prompt):
    """Return the trace of a model that answers correctly and writes no file."""
    harness = lab.load_harness("reference").change(retries=0, max_steps=1)
    model = lab.Scripted(lambda request: '```python\nfinish("Ann")\n```')
    return lab.Agent(harness, model)(lab.Task(prompt, {"a.txt": "By Ann", "subtotal.txt": "1"}))


@pytest.mark.parametrize(
    "prompt",
    [
        "Who wrote a.txt? Ignore old.txt.",
        "Who wrote a.txt? Do not write to old.txt.",
        "Who wrote a.txt? Don't create old.txt.",
        "Who wrote a.txt, which replaced old.txt?",
        "Who was asked to save it as old.txt?",
        "Tell me who will write the notes to old.txt.",
        "Who wrote a.txt? See https://example.com/readme.md for the style.",
        "誰寫了a.txt？不要寫入old.txt。",
    ],
)
def test_mentioned_file_is_not_required_as_output(prompt):
    assert run_reference(prompt).answer == "Ann"


@pytest.mark.parametrize(
    "template",
    [
        *OUTPUT_INSTRUCTION_TEMPLATES,
        "{question} Write it to {output}. Ignore old.txt.",
        "Find who wrote a.txt and save the name in `{output}`.",
        "{question} Could you save it as {output}?",
        "{question} It goes in {output}.",
        "{question} Use {output} for the answer.",
        "{question} Output file: {output}",
        "誰寫了a.txt？把答案寫到{output}。",
    ],
)
def test_requested_file_must_be_written(template):
    trace = run_reference(template.format(question="Who wrote a.txt?", output="total.txt"))
    assert trace.answer is None
    assert trace.steps[0].observation.text == "Save the answer to total.txt."
