"""Finds the functions that a program enters, by a breakpoint on each that is lifted at its first hit.

Unlike an emulator, this leaves the program's system calls alone, so that the sandbox runs too. x86-64 Linux only.
"""

import ctypes
import fcntl
import os
import signal
import subprocess
import termios
from collections.abc import Iterable
from typing import Any

# From <sys/ptrace.h>, <sys/wait.h> and <sys/user.h>.
TRACEME, CONT, GETREGS, SETREGS, SETOPTIONS = 0, 7, 12, 13, 0x4200
O_TRACECLONE, O_EXITKILL = 0x8, 0x100000
WAIT_ALL = 0x40000000
Registers = ctypes.c_uint64 * 27
RIP = 16
BREAKPOINT = b"\xcc"

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


def prepare() -> None:
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY)
    libc.ptrace(TRACEME, 0, 0, 0)


def entered(functions: Iterable[int], argv: list[str], **options: Any) -> set[int]:
    """Runs the program, which must succeed. It is linked at a fixed address. `options` are those of `Popen`."""
    process = subprocess.Popen(argv, preexec_fn=prepare, **options)
    os.waitpid(process.pid, 0)
    if libc.ptrace(SETOPTIONS, process.pid, 0, O_TRACECLONE | O_EXITKILL):
        raise RuntimeError("this system does not allow ptrace")
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        code = {address: os.pread(memory.fileno(), 1, address) for address in functions}
        for address in code:
            os.pwrite(memory.fileno(), BREAKPOINT, address)

        hits, registers = set(), Registers()
        libc.ptrace(CONT, process.pid, 0, 0)
        while True:
            thread, status = os.waitpid(-1, WAIT_ALL)
            if not os.WIFSTOPPED(status):
                if thread == process.pid:
                    break
                continue
            cause = os.WSTOPSIG(status)
            libc.ptrace(GETREGS, thread, 0, registers)
            if cause == signal.SIGTRAP and (address := registers[RIP] - 1) in code:
                hits.add(address)
                os.pwrite(memory.fileno(), code[address], address)
                registers[RIP] -= 1
                libc.ptrace(SETREGS, thread, 0, registers)
            libc.ptrace(CONT, thread, 0, 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause)

    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv)
    return hits
