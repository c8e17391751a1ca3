"""Confine a running Python process with Landlock and seccomp. Needs Linux 5.13 or newer.

Landlock restricts reading to the given paths, and writing to one scratch directory. Seccomp allows
no network socket, no new process and no signal to another process. The process can still learn
whether a path exists and how large it is, and it shares the kernel with the host.
"""

import ctypes
import errno
import os
import signal
import socket
import struct
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << n for n in range(1, 6))
_MAKE_DIR, _MAKE_FILE, _ALL_ABI_1_RIGHTS, _REFER = 1 << 7, 1 << 8, (1 << 13) - 1, 1 << 13
_SCRATCH_RIGHTS = _WRITE_FILE | _READ_FILE | _READ_DIR | _REMOVE_DIR | _REMOVE_FILE
_SCRATCH_RIGHTS |= _MAKE_DIR | _MAKE_FILE
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 1, 22, 38, 2
_CLONE_THREAD, _FIONBIO = 0x10000, 0x5421
_FCNTL_COMMANDS = (*range(8), 1030)  # duplicates, flags and locks; the others can send signals
_ALLOWED_SYSCALLS = """
    access alarm brk chdir clock_getres clock_gettime clock_nanosleep close dup dup2 dup3
    epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 exit exit_group faccessat faccessat2
    fchdir fdatasync flock fstat fsync ftruncate futex getcwd getdents64 getegid geteuid getgid
    getitimer getpid getppid getrandom getrusage getsockname gettid gettimeofday getuid lseek lstat
    madvise mbind mmap mprotect mremap msync munmap nanosleep newfstatat pipe pipe2 poll ppoll
    pread64 pselect6 pwrite64 read readlink readlinkat readv recvfrom rename renameat renameat2
    restart_syscall rmdir rseq rt_sigaction rt_sigprocmask rt_sigreturn sched_getaffinity
    sched_yield select sendfile sendto set_robust_list setitimer sigaltstack stat statx sysinfo time
    times uname unlink unlinkat write writev
""".split()
# Landlock does not restrict these. They succeed with no effect, because `shutil.copy` makes them.
_IGNORED_SYSCALLS = "chmod fchmod fchmodat fchown listxattr llistxattr utimensat".split()


class Confinement:
    """Restrictions that are prepared once, and then applied in each forked child.

    Args:
        readable: The files and directories that a child may read.
        secret: Paths below those that it may not read.
        scratch_directory: The only directory that it may modify.
    """

    def __init__(
        self, readable: Iterable[Path], secret: Collection[Path], scratch_directory: Path
    ) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        abi_version = self._call_landlock(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
        refer = _REFER if abi_version >= 2 else 0  # moving a file to another directory
        attributes = struct.pack("Q", _ALL_ABI_1_RIGHTS | refer)
        self._ruleset = self._call_landlock(_CREATE_RULESET, attributes, ctypes.c_size_t(8), 0)
        secrets = [path.resolve() for path in secret]
        rules = [rule for root in readable for rule in _list_read_rules(root.resolve(), secrets)]
        rules += [(scratch_directory, _SCRATCH_RIGHTS | refer)]
        rules += [(Path(os.devnull), _READ_FILE | _WRITE_FILE)]
        for path, rights in rules:
            with suppress(FileNotFoundError, PermissionError):
                descriptor = os.open(path, os.O_PATH)
                rule = struct.pack("=Qi", rights, descriptor)
                self._call_landlock(_ADD_RULE, self._ruleset, 1, rule, 0)
                os.close(descriptor)
        self._filter = ctypes.create_string_buffer(program := _compile_filter(), len(program))

    def apply(self, connection_descriptor: int, memory_bytes: int, max_file_bytes: int) -> None:
        """Confine this process irreversibly, and redirect its standard streams to /dev/null.

        Args:
            connection_descriptor: The one other file descriptor that stays open.
            memory_bytes: How much address space the process may add to what it has.
            max_file_bytes: The maximum size of a file that it writes.
        """
        import resource

        self._libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        null_descriptor = os.open(os.devnull, os.O_RDWR)
        for standard_descriptor in range(3):
            os.dup2(null_descriptor, standard_descriptor)
        page_count = int(Path("/proc/self/statm").read_bytes().split()[0])
        self._libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        self._call_landlock(_RESTRICT_SELF, self._ruleset, 0)
        os.closerange(3, connection_descriptor)
        os.closerange(connection_descriptor + 1, 1024)
        for kind, limit in (
            (resource.RLIMIT_AS, page_count * resource.getpagesize() + memory_bytes),
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_FSIZE, max_file_bytes),
            (resource.RLIMIT_NOFILE, 64),
        ):
            resource.setrlimit(kind, (limit, limit))
        program = struct.pack("HP", len(self._filter) // 8, ctypes.addressof(self._filter))
        if self._libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, program, 0, 0):
            raise OSError(ctypes.get_errno(), "The seccomp filter could not be loaded.")

    def _call_landlock(self, syscall_number: int, *arguments: object) -> int:
        if (result := int(self._libc.syscall(syscall_number, *arguments))) < 0:
            raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
        return result


def _compile_filter() -> bytes:
    """Return the seccomp filter as a BPF program."""
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def allow_if(name: str, argument_index: int, mask: int, value: int) -> None:
        condition = seccomp.Arg(argument_index, seccomp.MASKED_EQ, mask, value)
        rules.add_rule(seccomp.ALLOW, name, condition)

    for name in _ALLOWED_SYSCALLS:
        rules.add_rule(seccomp.ALLOW, name)
    for name in _IGNORED_SYSCALLS:
        rules.add_rule(seccomp.ERRNO(0), name)
    # Landlock would allow O_RDONLY | O_TRUNC to empty a file that is only readable.
    for name, flags_index in (("open", 1), ("openat", 2)):
        allow_if(name, flags_index, os.O_TRUNC, 0)
        allow_if(name, flags_index, os.O_ACCMODE, os.O_WRONLY)
        allow_if(name, flags_index, os.O_ACCMODE, os.O_RDWR)
    # The grader must be able to measure and remove every directory.
    allow_if("mkdir", 1, 0o700, 0o700)
    allow_if("mkdirat", 2, 0o700, 0o700)
    for command in _FCNTL_COMMANDS:
        allow_if("fcntl", 1, 0xFFFFFFFF, command)
    allow_if("clone", 0, _CLONE_THREAD, _CLONE_THREAD)
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # so that libc falls back on clone
    # For asyncio. A datagram pair could send to other sockets, and a stream pair cannot.
    allow_if("socketpair", 1, 0xF, socket.SOCK_STREAM)
    rules.add_rule(seccomp.ALLOW, "ioctl", seccomp.Arg(1, seccomp.EQ, _FIONBIO))
    rules.add_rule(seccomp.ERRNO(errno.ENOTTY), "ioctl", seccomp.Arg(1, seccomp.NE, _FIONBIO))
    rules.add_rule(seccomp.ALLOW, "prlimit64", seccomp.Arg(2, seccomp.EQ, 0))  # only to read one
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def _list_read_rules(path: Path, secrets: Collection[Path]) -> Iterator[tuple[Path, int]]:
    """Landlock can only allow, so a directory above a secret is allowed child by child."""
    if path in secrets:
        return
    if not (below := [secret for secret in secrets if secret.is_relative_to(path)]):
        yield path, _READ_FILE | (_READ_DIR if path.is_dir() else 0)
    elif path.is_dir():
        yield path, _READ_DIR
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _list_read_rules(child, below)
