"""Mark one submission. The checks run in the grader, and call the answers in the sandbox."""

import logging
import reprlib
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random

from harness_lab.environments.base import truncate_text
from harness_lab.errors import SandboxUnavailableError, Unavailable
from harness_lab.grading.assignment import Assignment, Check, parse_assignment
from harness_lab.grading.checks import CheckFailedError, Share
from harness_lab.grading.proxies import Proxy
from harness_lab.grading.rpc import CallbackFailedSignal, ConnectionAbortedSignal
from harness_lab.grading.sandbox import (
    MEMORY_BYTES,
    ConfinedProcess,
    MachineFaultSignal,
    ResourceDeniedSignal,
    Sandbox,
    get_sandbox,
)

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
# CPU time for all statements together. After it, only imports and definitions are run.
LOADING_CPU_SECONDS = 30
MAX_ABORTED_STATEMENTS = 10
_IMPORTS = ("Import", "ImportFrom")
_DEFINITIONS = (*_IMPORTS, "FunctionDef", "AsyncFunctionDef", "ClassDef")


@dataclass(frozen=True)
class Mark:
    """The result of one check.

    Attributes:
        exercise: The exercise's name.
        about: The check's docstring.
        points: The maximum score.
        earned: The score.
        remark: Feedback for the student.
        tokens: The cost that a leaderboard ranks by.
        detail: For staff only: the check's input and the traceback.
    """

    exercise: str
    about: str
    points: float
    earned: float
    remark: str = ""
    tokens: int | None = None
    detail: str = ""


@dataclass(frozen=True)
class Marks:
    """The result of one submission.

    Attributes:
        marks: One for each check, in order. With `review` they are provisional, or absent.
        review: Why a person must decide. If it is set, the submission has no score.
        retry: Whether the next run should mark the submission again.
        cause: The kind of `review`: "machine", "sandbox", "no answers", or "" for any other.
    """

    marks: Sequence[Mark] = ()
    review: str = ""
    retry: bool = False
    cause: str = ""

    @property
    def total(self) -> float:
        return round(sum(mark.earned for mark in self.marks), 2)


@dataclass(frozen=True)
class Scheme:
    """Everything that a worker process needs to mark a submission.

    Args:
        code: The assignment's source.
        seed: The private seed of the checks' inputs.
        visible_only: Whether to leave out the hidden checks.
        secret: Paths that a submission must not read.
        memory_bytes: How much address space a submission may allocate.
    """

    code: str
    seed: str
    visible_only: bool = False
    secret: tuple[str, ...] = ()
    memory_bytes: int = MEMORY_BYTES

    @property
    def checks(self) -> list[Check]:
        checks = parse_assignment(self.code).checks
        return [check for check in checks if not (check.hidden and self.visible_only)]

    def __call__(self, cells: Sequence[str]) -> Marks:
        """Mark the submission whose code cells are `cells`."""
        return self.run_checks(cells, self.checks)

    def run_checks(self, cells: Sequence[str], checks: Sequence[Check]) -> Marks:
        """Mark `cells` on `checks`, starting again after a machine fault."""
        if not checks:
            return Marks()
        for _ in range(MAX_ATTEMPTS):
            try:
                sandbox = get_sandbox(self.secret, self.memory_bytes, cells)
                return Submission(sandbox, parse_assignment(self.code), cells).mark(
                    checks, self.seed
                )
            except MachineFaultSignal as fault:
                logger.info("Retrying a submission after a machine fault: %s", fault)
                reason = f"Grading was interrupted {MAX_ATTEMPTS} times: {fault}. Run it again."
            except ConnectionAbortedSignal as signal:
                return Marks(review=f"The file {signal}.", cause="sandbox")
            except SandboxUnavailableError:
                raise
            except Unavailable as error:
                return Marks(review=str(error), retry=True, cause="machine")
        return Marks(review=reason, retry=True, cause="machine")


class Submission:
    """A submission's cells, and what has been learned from running them."""

    def __init__(self, sandbox: Sandbox, assignment: Assignment, cells: Sequence[str]) -> None:
        self._sandbox, self._assignment, self._cells = sandbox, assignment, list(cells)
        self._aborted_statements: dict[int, str] = {}  # the reason, by statement index
        self._answers: dict[str, tuple[bool, str, str]] = {}  # from `Kernel.finish_loading`
        self._denied_exercises: list[str] = []
        self._exceeded_limits: dict[str, str] = {}  # the message, by exercise

    def mark(self, checks: Sequence[Check], seed: str) -> Marks:
        pending, marks = deque(checks), list[Mark]()
        while pending:  # after an answer hangs or crashes, the other checks get a new process
            with self.load() as process:
                if not any(any(description) for description in self._answers.values()):
                    reason = "It has none of the answers. Is it the right file?"
                    return Marks(review=reason, cause="no answers")
                is_usable = True
                while pending and is_usable:
                    mark, is_usable = self._run_check(pending.popleft(), process, seed)
                    marks.append(mark)
        if not self._denied_exercises:
            return Marks(marks)
        # The denial's own text could contain a hidden input, so it is only in `Mark.detail`.
        reason = (
            f"{', '.join(dict.fromkeys(self._denied_exercises))} lost points, and needs something "
            "that the sandbox lacks: a module, a file, the network, a process, memory or time."
        )
        return Marks(marks, reason, cause="sandbox")

    @contextmanager
    def load(self) -> Iterator[ConfinedProcess]:
        """Yield a process that has run the cells.

        If a statement exceeds a limit or ends the process, the others run again without it.
        """
        while len(self._aborted_statements) <= MAX_ABORTED_STATEMENTS:
            with self._sandbox.start_process() as process:
                if self._run_statements(process):
                    yield process
                    return
        raise ConnectionAbortedSignal(
            f"has over {MAX_ABORTED_STATEMENTS} statements that hang or end the process"
        )

    def _run_statements(self, process: ConfinedProcess) -> bool:
        """Return whether the process has survived the statements."""
        assignment, kernel, cpu_seconds = self._assignment, process.kernel, 0.0
        serializer = process.connection.serializer
        serializer.namespace = assignment.namespace
        serializer.shared_names = assignment.shared_class_names
        process.start_timer(LOADING_CPU_SECONDS)
        try:
            kinds = kernel.load(
                self._cells, assignment.starter_definitions, assignment.shared_class_names
            )
            run = kernel.run
            for index, kind in enumerate(kinds):
                process.start_timer(LOADING_CPU_SECONDS if kind in _IMPORTS else None)
                if index in self._aborted_statements:
                    kernel.skip(index, self._aborted_statements[index])
                elif cpu_seconds > LOADING_CPU_SECONDS and kind not in _DEFINITIONS:
                    kernel.skip(index, f"came after {LOADING_CPU_SECONDS} s of CPU time")
                else:
                    try:
                        run(index)
                    except ConnectionAbortedSignal as signal:
                        logger.debug("Leaving out statement %d, which %s", index, signal)
                        self._aborted_statements[index] = str(signal)
                        return False
                if (
                    cpu_seconds := cpu_seconds + process.get_cpu_seconds()
                ) > 3 * LOADING_CPU_SECONDS:
                    raise ConnectionAbortedSignal(f"took over {3 * LOADING_CPU_SECONDS} s to load")
            process.start_timer(LOADING_CPU_SECONDS)
            answers = kernel.finish_loading()
            self._answers = {
                name: (answers[name][0] is True, str(answers[name][1]), str(answers[name][2]))
                for name in assignment.exercises
            }
        except Exception as error:
            raise ConnectionAbortedSignal(
                f"could not be loaded ({type(error).__name__})"
            ) from error
        return True

    def _run_check(self, check: Check, process: ConfinedProcess, seed: str) -> tuple[Mark, bool]:
        """Return the mark, and whether the process can run another check."""
        name, detail, is_usable = check.exercise, "", True
        is_answered, load_error, denial = self._answers[name]
        process.start_timer()
        try:
            if name in self._exceeded_limits:
                share = Share(0, self._exceeded_limits[name])
            elif load_error and not is_answered:
                share = Share(0, f"{name} is not defined: {load_error}.")
            elif not callable(answer := process.get_answer(name)):
                share = Share(0, f"{name} is not defined.")
            else:
                share = _run_rounds(check, answer, Random(f"{seed} {name} {check.about}"))
        except ConnectionAbortedSignal as signal:
            share, is_usable = Share(0, f"It {signal}."), False
            if isinstance(signal, CallbackFailedSignal):
                share = Share(0, _format_remark(CheckFailedError(str(signal)), check.hidden))
            if isinstance(signal, ResourceDeniedSignal):
                denial = self._exceeded_limits[name] = share.remark
            detail = f"{_format_last_call(process)}{signal}"
        except Unavailable:
            raise
        except Exception as error:
            share, is_usable, detail = Share(0, type(error).__name__), False, ""
            with suppress(ConnectionAbortedSignal):  # the error's text may come from a proxy
                share = Share(0, _format_remark(error, check.hidden))
                detail = _format_last_call(process) + _format_error(error)
                is_usable = not isinstance(error.__context__ or error, MemoryError)
                denial = denial or (not is_usable and "MemoryError") or ""
        earned = round(check.points * min(max(share.earned, 0), 1), 2)
        if earned < round(check.points, 2):
            if is_usable and not denial:
                with suppress(ConnectionAbortedSignal, Exception):
                    denial = str(process.kernel.get_denial())
            if denial:
                self._denied_exercises.append(name)
                detail = f"Possibly due to the sandbox: {denial}\n{detail}"
        process.connection.reset()
        remark, detail = _sanitize(share.remark, 1500), _sanitize(detail.strip(), 6000)
        return Mark(
            name, check.about, check.points, earned, remark, share.tokens, detail
        ), is_usable


def _run_rounds(check: Check, answer: object, rng: Random) -> Share:
    """Return the lowest share of the check's rounds."""
    results = [check.function(answer, rng) for _ in range(check.rounds)]
    return min((r if isinstance(r, Share) else Share(1) for r in results), key=lambda s: s.earned)


def _format_remark(error: Exception, hidden: bool) -> str:
    """Return feedback. For a hidden check, it has no text that the submission could choose."""
    if isinstance(error, NotImplementedError):
        return "It is not started."
    is_check_failure = isinstance(error, CheckFailedError)
    if not hidden:
        return str(error) if is_check_failure else f"{type(error).__name__}: {error}"
    if (cause := error.__context__ if is_check_failure else error) is None:
        return "It gave a wrong result."
    builtin = next(kind for kind in type(cause).__mro__ if kind.__module__ == "builtins")
    return f"It led to {builtin.__name__}."


def _format_last_call(process: ConfinedProcess) -> str:
    """Return the latest call of the submission's code, without a request to its process."""
    if process.connection.last_call is None:
        return ""
    (function, *arguments), keywords = process.connection.last_call
    parts = [_ARGUMENT_REPR.repr(argument) for argument in arguments]
    parts += [f"{key}={_ARGUMENT_REPR.repr(value)}" for key, value in keywords.items()]
    return f"Last call: {getattr(function, '__name__', 'answer')}({', '.join(parts)})\n"


def _format_error(error: BaseException) -> str:
    """Return the submission's traceback, or else the check's, and the error's message."""
    stack = getattr(error.__context__ or error, "remote_traceback", "")
    if not (stack or isinstance(error, CheckFailedError)):
        stack = "".join(traceback.format_tb(error.__traceback__)[3:])
    header = "Traceback (most recent call last):\n" if stack else ""
    return f"{header}{stack}{type(error).__name__}: {error}"


def _sanitize(text: str, max_length: int) -> str:
    return truncate_text(text, max_length).encode(errors="replace").decode()


class _ArgumentRepr(reprlib.Repr):
    """Shows no memory address, so that a rerun stores the same text."""

    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 1000
        self.maxlist = self.maxtuple = self.maxdict = self.maxset = 50

    def repr1(self, x: object, level: int) -> str:
        if callable(x) or isinstance(x, Proxy) or type(x).__repr__ is object.__repr__:
            return f"<{getattr(x, '__name__', type(x).__name__)}>"
        return super().repr1(x, level)


_ARGUMENT_REPR = _ArgumentRepr()
