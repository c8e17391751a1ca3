"""Run a submission's cells inside the sandbox, on IPython's shell, one statement at a time."""

import ast
import asyncio
import builtins
import errno
import inspect
import os
import socket
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

from harness_lab.errors import Unavailable
from harness_lab.grading.rpc import SubmissionConnection
from harness_lab.grading.starter_code import get_bound_names, get_global_reads
from harness_lab.grading.statements import get_wrapped_source, is_stub, parse_cell

_IGNORED_LINE_MAGICS = "conda debug gui mamba matplotlib micromamba pdb pip timeit uv".split()
_IGNORED_CELL_MAGICS = "bash debug perl python python3 ruby script sh timeit".split()
_PROCESS_EVENTS = {"os.exec", "os.fork", "os.posix_spawn", "os.system", "subprocess.Popen"}
_DENIAL_ERRNOS = {errno.EACCES, errno.EFBIG, errno.EMFILE, errno.ENOENT, errno.ENOSPC, errno.EPERM}


class NullObject:
    """Replaces what needs the course's checks, such as `lab.check`. Every use has no effect."""

    def __call__(self, *arguments: object, **keywords: object) -> "NullObject":
        return self

    def __getattr__(self, name: str) -> "NullObject":
        return self


class SandboxShell(InteractiveShell):
    """An IPython shell in which shell commands have no effect."""

    def system(self, cmd: str) -> None:
        pass

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> SList:
        sys.audit("os.system", cmd)
        return SList()

    def ask_exit(self) -> None:
        raise SystemExit


def create_shell() -> InteractiveShell:
    shell: Any = SandboxShell.instance(config=Config(HistoryManager={"enabled": False}))
    for kind, names in (("line", _IGNORED_LINE_MAGICS), ("cell", _IGNORED_CELL_MAGICS)):
        for name in names:
            shell.register_magic_function(lambda *arguments: None, kind, name)
    shell.user_ns["__file__"] = "submission.py"
    return shell  # type: ignore[no-any-return]


@dataclass
class Statement:
    node: ast.stmt
    cell_index: int
    file_name: str  # under which IPython's compiler has cached the source
    value: object = None  # the function or class that it defined


class Kernel:
    """The object that the grader calls.

    A *denial* is a failure that the student's own kernel might not have: the sandbox refused
    something, or a module or file is missing. It is tracked by global name, so that the grader
    can tell whether a lost point may be due to it.

    Args:
        shell: The result of `create_shell`.
        transport: The socket to the grader.
    """

    def __init__(self, shell: Any, transport: socket.socket) -> None:
        self.connection = SubmissionConnection(transport, self._record_error)
        self.connection.serializer.export(self)
        self._shell, self._namespace = shell, shell.user_ns
        self._statements: list[Statement] = []
        self._aborted_cells: set[int] = set()  # a real kernel would not run the rest of these
        self._bindings: dict[str, Statement] = {}  # the latest statement that bound each name
        self._errors: dict[str, str] = {}  # by the name that could not be bound
        self._denials: dict[str, str] = {}  # by the name that it affects; "*" for unknown names
        self._deferred: list[Statement] = []
        self._denial = ""
        self._event_loop: Any = None
        sys.addaudithook(self._record_event)

    def load(
        self,
        cells: Sequence[str],
        starter_definitions: dict[str, str],
        shared_names: Collection[str],
    ) -> list[str]:
        """Parse the cells. Return the name of each statement's AST class.

        Args:
            cells: The code cells.
            starter_definitions: For each exercise, the `ast.dump` of its starter code, or "".
            shared_names: The classes that the assignment defines too.
        """
        self._starter_definitions = starter_definitions
        serializer = self.connection.serializer
        serializer.namespace, serializer.shared_names = self._namespace, shared_names
        serializer.exercise_names = set(starter_definitions)
        for index, cell in enumerate(cells):
            self._statements += self._parse(cell, index)
        return [type(statement.node).__name__ for statement in self._statements]

    def run(self, index: int) -> None:
        statement = self._statements[index]
        names = set(get_bound_names(statement.node))
        answered = [n for n in names if n in self._bindings and not self._is_unanswered(n)]
        if answered and self._is_starter_definition(statement.node):
            return
        if statement.cell_index in self._aborted_cells and any(
            self._bindings[name].cell_index < statement.cell_index for name in answered
        ):
            return
        self._execute(statement, names)

    def skip(self, index: int, reason: str) -> None:
        """Record that a statement is left out because it exceeded a limit, as `reason` says."""
        self._record_denial(self._statements[index], f"a statement {reason}")

    def finish_loading(self) -> dict[str, tuple[bool, str, str]]:
        """Retry the statements that needed a name from a later cell.

        Returns:
            For each exercise: whether it is answered, its load error, and its denial.
        """
        for statement in list(self._deferred):
            names = set(get_bound_names(statement.node))
            if any(self._is_unanswered(name) for name in names):
                self._execute(statement, names)
        return {
            name: (
                not self._is_unanswered(name),
                self._errors.get(name, ""),
                self._find_denial({name}),
            )
            for name in self._starter_definitions
        }

    def get_answer(self, name: str) -> Any:
        self._denial = ""
        return self._namespace.get(name)

    def get_denial(self) -> str:
        """Return the latest denial since `get_answer`, or ""."""
        return self._denial

    def _parse(self, cell: str, cell_index: int) -> Iterator[Statement]:
        parsed = parse_cell(cell, self._shell.transform_cell)
        file_name = self._shell.compile.cache(parsed.source, cell_index + 1)
        if parsed.syntax_errors:
            self._errors |= parsed.syntax_errors
            self._aborted_cells.add(cell_index)
        for node in parsed.statements:
            if (source := get_wrapped_source(node)) is not None:
                yield from self._parse(source, cell_index)
            elif isinstance(node, ast.Import):  # one missing module must not exclude the others
                for alias in node.names:
                    single = ast.copy_location(ast.Import([alias]), node)
                    yield Statement(single, cell_index, file_name)
            else:
                yield Statement(node, cell_index, file_name)

    def _execute(self, statement: Statement, names: set[str]) -> None:
        self._denial, compiler = "", self._shell.compile
        try:
            with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
                code = compiler(ast.Module([statement.node], []), statement.file_name, "exec")
            result = eval(code, self._namespace)
            if code.co_flags & inspect.CO_COROUTINE:
                self._event_loop = self._event_loop or asyncio.new_event_loop()
                self._event_loop.run_until_complete(result)
        except MemoryError:
            os._exit(1)  # the memory may still be referenced, so restart without this statement
        except BaseException as error:
            self._record_error(error)
            message = f"{type(error).__name__}: {error}"[:300]
            self._errors |= dict.fromkeys(names, f"its definition raised {message}")
            if denial := self._denial or self._find_denial(_list_reads(statement.node)):
                self._record_denial(statement, denial)
            else:
                self._aborted_cells.add(statement.cell_index)
            if isinstance(error, NameError):
                self._deferred.append(statement)
            return
        for name in names - {"*"}:
            self._bindings[name], statement.value = statement, self._namespace.get(name)
            self._denials.pop(name, None)
        # Libraries probe for sockets and programs when they are imported, and work without them.
        if self._denial and not isinstance(statement.node, ast.Import | ast.ImportFrom):
            self._denials |= dict.fromkeys(names, self._denial)

    def _record_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Notice a denial even if the submission catches its exception."""
        if event in _PROCESS_EVENTS:
            self._denial = "the sandbox allows no new process"
        elif event == "socket.getaddrinfo" or (
            event == "socket.__new__" and arguments[1] in (socket.AF_INET, socket.AF_INET6)
        ):
            self._denial = "the sandbox has no network"

    def _record_error(self, error: BaseException | None) -> None:
        for _ in range(10):  # the chain of exceptions may be a cycle
            if isinstance(error, ImportError | EOFError | MemoryError | Unavailable) or (
                isinstance(error, OSError) and error.errno in _DENIAL_ERRNOS
            ):
                self._denial = f"{type(error).__name__}: {error}"[:300]
            error = error.__context__ if error is not None else None

    def _record_denial(self, statement: Statement, denial: str) -> None:
        """Attribute `denial` to the names that `statement` would have bound or modified."""
        reads = _list_reads(statement.node)
        names = set(get_bound_names(statement.node))
        names |= {n for n in reads if isinstance(self._namespace.get(n), list | dict | set)}
        names |= {"*"} if reads & {"get_ipython", "exec"} else set()
        self._denials |= dict.fromkeys(names, denial)

    def _find_denial(self, names: set[str]) -> str:
        """Return a denial that affects one of `names` or a global that they depend on, or ""."""
        pending, visited = sorted(names) if self._denials else [], set(names)
        for name in pending:
            is_undefined = name not in self._namespace and not hasattr(builtins, name)
            is_missing = is_undefined or (
                name in self._starter_definitions and self._is_unanswered(name)
            )
            if denial := self._denials.get(name) or (is_missing and self._denials.get("*")):
                return denial
            if name in self._bindings:
                pending += sorted(reads := _list_reads(self._bindings[name].node) - visited)
                visited |= reads
        return ""

    def _is_starter_definition(self, node: ast.stmt) -> bool:
        starter = self._starter_definitions.get(getattr(node, "name", ""))
        return starter is not None and (
            is_stub(node) or bool(starter and starter == ast.dump(node))
        )

    def _is_unanswered(self, name: str) -> bool:
        """Return whether `name` is undefined, or still has the handout's definition."""
        if name not in self._namespace:
            return True
        if name not in self._bindings:
            return False
        statement = self._bindings[name]
        is_current = self._namespace[name] is statement.value
        return is_current and self._is_starter_definition(statement.node)


def _list_reads(node: ast.stmt) -> set[str]:
    with suppress(SyntaxError, RecursionError):
        return get_global_reads([node])
    return set()
