"""What a process gives up before it runs untrusted code, and a probe that it has."""

import csv
import ctypes
import errno
import mimetypes
import os
import pkgutil
import resource
import signal
import socket
import struct
import sys
import zoneinfo
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from . import substitutes

MAX_FILE_BYTES = 64 << 20
MAX_OPEN_FILES = 32
STACK_BYTES = 256 << 20  # for deep recursion through `lru_cache`

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/System/Library")
_STARTER_SETS = Path(__file__).resolve().parents[2] / "starter"
_FILES = ("/etc/ld.so.cache", "/dev/urandom", *mimetypes.knownfiles)


def warm_up() -> None:
    """Do once, before any fork, the slow part of `isolate`. That reports what fails here."""
    with suppress(ImportError, OSError):
        import nono_py  # noqa: F401

        _filter()


def limit(cpu_seconds: int, memory_bytes: int) -> None:
    _lower(resource.RLIMIT_CPU, cpu_seconds, cpu_seconds + 1)
    _lower(resource.RLIMIT_FSIZE, MAX_FILE_BYTES)
    _lower(resource.RLIMIT_NOFILE, MAX_OPEN_FILES)
    _lower(resource.RLIMIT_CORE, 0)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python would carry on
    if sys.platform == "linux":
        _lower(resource.RLIMIT_AS, memory_bytes)
        _lower(resource.RLIMIT_STACK, STACK_BYTES)


def isolate(scratch: str, hides_answers: bool) -> None:
    """Leave this process Python's libraries to read, and `scratch` to write.

    An installed sharder is among those, with the answers to its starter sets.
    """
    import nono_py

    rights, mode = nono_py.CapabilitySet(), nono_py.AccessMode
    # Not the whole prefix, which may be the home folder or hold a project.
    folders = [*sys.path, f"{sys.base_prefix}/lib", *_LIBRARIES, *zoneinfo.TZPATH]
    paths = [Path(one).resolve() for one in (*folders, *_FILES)]
    if hides_answers:
        paths = [part for path in paths for part in _all_but(path, _STARTER_SETS)]
    for folder in filter(Path.is_dir, paths):
        rights.allow_path(str(folder), mode.READ)
    for file in (path for path in paths if path.exists() and not path.is_dir()):
        rights.allow_file(str(file), mode.READ)
    rights.allow_file("/dev/null", mode.READ_WRITE)
    rights.allow_path(scratch, mode.READ_WRITE)
    substitutes.install(scratch)
    if sys.platform == "linux":
        nono_py.apply_landlock(rights)
        _filter_system_calls()
    else:
        rights.block_network()
        nono_py.apply(rights)
        _lower(resource.RLIMIT_NPROC, 0)


def _all_but(path: Path, hidden: Path) -> Iterator[Path]:
    """Rights can only be given, so they go to each neighbour on the way down."""
    if not hidden.is_relative_to(path):
        yield path
    elif path != hidden:
        pkgutil.get_importer(str(path)).find_spec("-")  # type: ignore[union-attr]  # lists it now
        for child in path.iterdir():
            yield from _all_but(child, hidden)


def probe(job: dict[str, Any]) -> int:
    """Try what must be refused, on a file made for the purpose, and print what was not."""
    bait = Path(job["bait"])
    attempts: dict[str, Callable[[], object]] = {
        "reading files": bait.read_bytes,
        "writing files": lambda: bait.write_bytes(b""),
        "the network": lambda: socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 0)),
        "new processes": lambda: os.fork() or os._exit(0),
    }
    for name, attempt in attempts.items():
        try:
            attempt()
        except OSError:
            continue
        os.write(1, f"{name}\n".encode())
    return 0


def _lower(kind: int, soft: int, hard: int | None = None) -> None:
    hard = soft if hard is None else hard
    if (ceiling := resource.getrlimit(kind)[1]) != resource.RLIM_INFINITY:
        soft, hard = min(soft, ceiling), min(hard, ceiling)
    resource.setrlimit(kind, (soft, hard))


# A Linux filter that lets through only the system calls that computing needs. Landlock guards the
# content of files. This closes what it leaves open, even to root: sockets of every family, new
# processes, signals, key rings, and changes to a file's mode, owner or times.

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_FIRST_RECENT_CALL = 424  # told that one of these does not exist, libc uses an older one
_ALL = 0xFFFFFFFF

# Calls that pass only if an argument, under a mask, has one of some values.
_CONDITIONS = {
    "clone": (0, 0x10000, [0x10000]),  # a thread, not a process
    "prlimit64": (0, _ALL, [0]),  # its own limits
    "ioctl": (1, _ALL, [0x5421, 0x5450, 0x5451]),  # blocking and close-on-exec
    "fcntl": (1, _ALL, [*range(8), 1030]),  # duplicates, flags and SQLite's locks, not signals
    "socketpair": (1, 0xF, [1]),  # asyncio's stream to itself, which can reach nothing else
}
_PR_SET_SECCOMP, _FILTER_MODE, _PR_SET_NO_NEW_PRIVS = 22, 2, 38
_CAPABILITIES_V3, _FILE_CAPABILITIES = 0x20080522, 0b110

_libc = ctypes.CDLL(None, use_errno=True)


def _filter_system_calls() -> None:
    """Cannot be undone."""
    _drop_capabilities()
    code = ctypes.create_string_buffer(_filter())
    header = struct.pack("HP", len(_filter()) // 8, ctypes.addressof(code))
    _check(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _check(_libc.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_FILTER_MODE), header))


@cache
def _filter() -> bytes:
    """The filter, in classic BPF."""
    if (machine := os.uname().machine) not in _ARCHITECTURES:
        raise OSError(f"there is no system call filter for {machine}")
    refuse = _step(_RETURN, _FAIL | errno.EPERM)
    steps = [
        _step(_LOAD, _ARCHITECTURE_AT),
        _step(_IF_EQUAL, _ARCHITECTURES[machine], skip_if_true=1),
        refuse,
        _step(_LOAD, _NUMBER_AT),
    ]
    table = Path(__file__).parent / "assets" / "syscalls.csv"
    for call in csv.DictReader(table.read_text().splitlines()):
        if call[machine]:
            decision = _decision(call["name"], refuse)
            steps += [_step(_IF_EQUAL, int(call[machine]), skip_if_false=len(decision)), *decision]
    steps += [
        _step(_IF_AT_LEAST, _FIRST_RECENT_CALL, skip_if_false=1),
        _step(_RETURN, _FAIL | errno.ENOSYS),
        refuse,
    ]
    return b"".join(steps)


def _decision(name: str, refuse: bytes) -> list[bytes]:
    allow = _step(_RETURN, _ALLOW)
    if name not in _CONDITIONS:
        return [allow]
    argument, mask, values = _CONDITIONS[name]
    steps = [_step(_LOAD, _ARGUMENTS_AT + 8 * argument), _step(_AND, mask)]
    for value in values:
        steps += [_step(_IF_EQUAL, value, skip_if_false=1), allow]
    return [*steps, refuse]


def _step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, operand)


def _drop_capabilities() -> None:
    """Root could raise its own limits. It keeps its way to a Python in another user's folder."""
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)()
    _check(_libc.capget(header, sets))
    kept = sets[0] & _FILE_CAPABILITIES
    _check(_libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"seccomp: {os.strerror(ctypes.get_errno())}")
