"""smolagents' CodeAgent as a solver, with its own prompt, parser, memory and loop."""

import inspect
from collections.abc import Callable
from typing import Any

import smolagents as smol
from peer_runtime import REFERENCE, TOOLS, PeerRuntime, create_runtime
from smolagents.local_python_executor import CodeOutput, InterpreterError, PythonExecutor

import harness_lab as lab


class Model(smol.Model):  # type: ignore[misc]
    def __init__(self, generate_text: Callable[[list[Any], list[str]], str]) -> None:
        super().__init__()
        self.generate_text = generate_text

    def generate(self, messages: list[Any], stop_sequences: Any = (), **_: Any) -> Any:
        return smol.ChatMessage("assistant", self.generate_text(messages, list(stop_sequences)))


class SandboxExecutor(PythonExecutor):  # type: ignore[misc]
    """Runs code in Monty, because smolagents' default executor runs it in this process."""

    def __init__(self, runtime: PeerRuntime) -> None:
        self.runtime = runtime

    def send_tools(self, tools: object) -> None:
        """Do nothing: `PeerRuntime` provides the tools."""

    def send_variables(self, variables: object) -> None:
        """Do nothing: no variables are passed."""

    def __call__(self, code_action: str) -> Any:
        output, value, error = self.runtime.run_python(code_action)
        if self.runtime.workspace.answer is not None:
            return CodeOutput(self.runtime.workspace.answer, output, True)
        if error:
            raise InterpreterError(output + error)
        return CodeOutput(value, output, False)


class ToolDescription(smol.Tool):  # type: ignore[misc]
    """A tool's signature and description, for smolagents' system prompt."""

    output_type, skip_forward_signature_validation = "any", True

    def __init__(self, tool: lab.Tool) -> None:
        self.name, self.description = tool.name, tool.description
        self.inputs = {
            name: {
                "type": tool.schema["properties"][name]["type"],
                "description": "required" if default is inspect.Parameter.empty else "optional",
            }
            for name, default in tool.parameters.items()
        }
        super().__init__()


class Agent(smol.CodeAgent):  # type: ignore[misc]
    def provide_final_answer(self, task: str) -> Any:
        """Skip the final model call, which costs tokens and cannot write the scored file."""
        return smol.ChatMessage("assistant", "")


def solve(task: lab.Task, model: lab.Model, examples: int) -> lab.Trace:
    with create_runtime(task, model) as runtime:
        example_messages = runtime.build_examples(
            "New task:\n{}", "Observation:\nExecution logs:\n{}", examples
        )

        def generate_text(messages: list[Any], stop: list[str]) -> str:
            roles = smol.models.tool_role_conversions
            flat_messages = smol.get_clean_message_list(
                messages, roles, flatten_messages_as_text=True
            )
            system_message, *rest = (
                lab.Message(role=m["role"].value, content=m["content"]) for m in flat_messages
            )
            if not (reply := runtime.query_model([system_message, *example_messages, *rest], stop)):
                raise RuntimeError("A limit was reached.")
            return reply.text

        agent = Agent(
            [ToolDescription(tool) for tool in TOOLS],
            Model(generate_text),
            executor=SandboxExecutor(runtime),
            code_block_tags="markdown",  # the format that the model uses by default
            additional_authorized_imports=["csv", "json"],
            max_steps=REFERENCE.max_steps,
            verbosity_level=smol.LogLevel.OFF,
        )
        try:
            agent.run(task.prompt)
        except smol.AgentGenerationError as error:
            if runtime.stop is lab.Stop.STEP_LIMIT:  # No limit was reached, so the server failed.
                raise lab.Unavailable(str(error.__cause__)) from error
        return runtime.build_trace()


def make_overhead_run(steps: int) -> Callable[[], object]:
    """Return a run of `steps` steps on smolagents' own executor, with a scripted model."""
    replies = ["<code>\nprint(1)\n</code>"] * (steps - 1) + ["<code>\nfinal_answer(1)\n</code>"]
    script: list[str] = []
    model = Model(lambda *_: script.pop(0))
    agent = smol.CodeAgent([], model, max_steps=steps, verbosity_level=smol.LogLevel.OFF)

    def run() -> None:
        script[:] = replies
        agent.run("Count.")
        assert not script

    return run
