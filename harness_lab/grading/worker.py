"""The fork server, which starts a confined child for each submission.

It has imported IPython and this package, so a child starts in milliseconds. It never holds a check
or a submission: each child receives its cells after it is confined.
"""

import gc
import json
import os
import random
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import harness_lab
from harness_lab.grading.confinement import Confinement
from harness_lab.grading.kernel import Kernel, NullObject, create_shell


def serve(control_descriptor: int) -> None:
    """Fork a child for each descriptor that arrives, until the grader closes the control socket.

    The replies are lines of JSON: "" or an error after start-up, then for each child its process
    id, and its exit code once the grader has asked for its termination.
    """
    control = socket.socket(fileno=control_descriptor)
    with control.makefile("rb") as stream:
        options = json.loads(stream.readline())
    scratch_directory = Path.cwd()

    def reply(value: object) -> None:
        control.sendall(json.dumps(value).encode() + b"\n")

    try:
        for name in options["preloaded_modules"]:
            import_module(name)
        readable, secret = ([Path(p) for p in options[key]] for key in ("readable", "secret"))
        try:
            confinement = Confinement(readable, secret, scratch_directory)
        except Exception as error:  # pyseccomp raises several types if libseccomp is missing
            reply(str(error))
            return
        shell = create_shell()
        vars(harness_lab).update(dict.fromkeys(["check", "hint", "homework"], NullObject()))
        gc.freeze()  # so that a child's garbage collection does not copy the inherited pages
        _clear_directory(scratch_directory)
        reply("")
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            if not (process_id := os.fork()):
                _run_child(descriptors[0], confinement, shell, options)
            os.close(descriptors[0])
            try:
                reply(process_id)
                control.recv(1)
            finally:
                os.kill(process_id, signal.SIGKILL)
                exit_code = os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])
            _clear_directory(scratch_directory)
            reply(exit_code)
    except ConnectionError:
        pass  # the grader has exited
    finally:
        with suppress(OSError):
            _clear_directory(scratch_directory)
            scratch_directory.rmdir()
    os._exit(0)  # IPython's exit handlers would write to the scratch directory


def _run_child(
    descriptor: int, confinement: Confinement, shell: Any, options: dict[str, Any]
) -> NoReturn:
    try:
        transport = socket.socket(fileno=descriptor)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        confinement.apply(descriptor, options["memory_bytes"], options["scratch_bytes"])
        sys.dont_write_bytecode = True
        sys.path.insert(0, "")  # as in a kernel, a module from `%%writefile` can be imported
        random.seed(0)  # so that a rerun gives the same marks
        Kernel(shell, transport).connection.serve()
    finally:
        os._exit(0)


def _clear_directory(directory: Path) -> None:
    if any(directory.iterdir()):  # `shutil.rmtree` is recursive, and fails on deep nesting
        subprocess.run(["find", directory, "-mindepth", "1", "-delete"], check=True)
