"""mini-swe-agent's DefaultAgent as a solver, with its own parser, messages and loop."""

from collections.abc import Callable
from typing import Any

import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.exceptions import LimitsExceeded, Submitted
from minisweagent.models.utils.actions_text import format_observation_messages, parse_regex_actions
from peer_runtime import REFERENCE, TOOLS, PeerRuntime, create_runtime

import harness_lab as lab
from harness_lab.agent.formats import format_tool_manual
from harness_lab.environments.base import truncate_text

DEFAULT_CONFIG = yaml.safe_load((package_dir / "config" / "mini_textbased.yaml").read_bytes())
# The default prompt is about fixing repositories, so this one is adapted to the tasks.
SYSTEM_PROMPT = f"""You are a helpful assistant that can interact with a computer.
Reply with exactly one ```python or ```bash block. Python has these functions:
{format_tool_manual({tool.name: tool for tool in TOOLS})}"""
EXIT_MESSAGE = {"role": "exit", "content": "", "extra": {}}


class Model:
    config = None

    def __init__(self, generate_text: Callable[[list[Any]], str]) -> None:
        self.generate_text = generate_text

    def query(self, messages: list[Any]) -> dict[str, Any]:
        text = self.generate_text(messages)
        actions = parse_regex_actions(
            text,
            action_regex=r"```(\w*\n.*?)\n```",
            format_error_template="Reply with exactly one block in triple backticks.",
        )
        return {"role": "assistant", "content": text, "extra": {"actions": actions}}

    def format_message(self, **message: Any) -> dict[str, Any]:
        return message

    def format_observation_messages(self, _: object, outputs: object, variables: object) -> Any:
        template = DEFAULT_CONFIG["model"]["observation_template"]
        return format_observation_messages(
            outputs, observation_template=template, template_vars=variables
        )

    def get_template_vars(self) -> dict[str, Any]:
        return {}

    serialize = get_template_vars


class SandboxEnvironment(LocalEnvironment):  # type: ignore[misc]
    """Runs actions in the sandboxes, because the default environment is the host's shell."""

    def __init__(self, runtime: PeerRuntime) -> None:
        super().__init__()
        self.runtime = runtime

    def execute(self, action: dict[str, str]) -> dict[str, Any]:
        language, _, code = action["command"].partition("\n")
        if language in ("bash", "sh", "mswea_bash_command"):
            run = lab.run_shell(code, self.runtime.workspace.files)
            self.runtime.workspace.files = run.files
            output, error = truncate_text(run.output, REFERENCE.observation_chars), run.error
        else:
            output, _value, error = self.runtime.run_python(code)
        if self.runtime.workspace.answer is not None:
            raise Submitted(EXIT_MESSAGE)
        return {"output": output + error, "returncode": int(bool(error)), "exception_info": ""}


def create_agent(model: Model, environment: object, steps: int) -> Any:
    return DefaultAgent(
        model,
        environment,
        system_template=SYSTEM_PROMPT,
        instance_template="{{task}}",
        step_limit=steps,
        context={"context_class": "full"},
    )


def solve(task: lab.Task, model: lab.Model, examples: int, terse: bool = False) -> lab.Trace:
    with create_runtime(task, model) as runtime:
        example_messages = runtime.build_examples(
            "{}", "<returncode>0</returncode>\n<output>\n{}</output>", examples
        )

        def generate_text(messages: list[Any]) -> str:
            system_message, *rest = (
                lab.Message(role=m["role"], content=m["content"]) for m in messages
            )
            if not (
                reply := runtime.query_model(
                    [*[system_message] * (not terse), *example_messages, *rest], []
                )
            ):
                raise LimitsExceeded(EXIT_MESSAGE)
            return reply.text

        create_agent(Model(generate_text), SandboxEnvironment(runtime), REFERENCE.max_steps).run(
            task.prompt
        )
        return runtime.build_trace()


def make_overhead_run(steps: int) -> Callable[[], object]:
    """Return a run of `steps` steps in mini-swe-agent's environment, with a scripted model."""
    last = "```\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n```"
    replies = ["```\necho 1\n```"] * (steps - 1) + [last]
    script: list[str] = []

    def run() -> None:
        script[:] = replies
        create_agent(Model(lambda _: script.pop(0)), LocalEnvironment(), steps).run("Count.")
        assert not script

    return run
