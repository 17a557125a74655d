"""Whether this machine can make a sandbox with bubblewrap, and what is common to every one."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from watchkeep.processes.programs import run_program

PATIENCE = 30.0
TEMPORARY = "/dev/shm"  # new and empty in each sandbox, and short enough to hold a socket's name

# The parent that it dies with is a thread. A keeper has only one.
ISOLATION = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL")
# What is in /tmp stays readable, and what is written there stays private. It takes bubblewrap 0.11 and Linux 5.11.
LAYER_OVER_TMP = ("--overlay-src", "/tmp", "--tmp-overlay", "/tmp")


@dataclass(frozen=True, slots=True)
class Bubblewrap:
    program: str
    has_layers: bool

    def command(self, *writable: str) -> list[str]:
        """A read-only view of the machine, apart from the mounts in `writable`. More mounts may follow."""
        layer = LAYER_OVER_TMP if self.has_layers else ()
        kernel = ["--dev", "/dev", "--tmpfs", TEMPORARY, "--proc", "/proc"]
        if os.geteuid() == 0:  # root can write to these without any capability
            for path in ("/proc/sys", "/proc/sysrq-trigger"):
                kernel += ["--ro-bind-try", path, path]
        return [self.program, *ISOLATION, "--ro-bind", "/", "/", *layer, *writable, *kernel]


_verdicts: list[Bubblewrap | str] = []


async def why_no_sandbox() -> str | None:
    """None if the sandbox works on this machine. Otherwise the reason, as a clause without a full stop."""
    verdict = await find_bubblewrap()
    return verdict if isinstance(verdict, str) else None


async def find_bubblewrap() -> Bubblewrap | str:
    """One that has really made a sandbox, or the reason why there is none. The first verdict stands."""
    if not _verdicts:
        _verdicts.append(await _probe())
    return _verdicts[0]


async def _probe() -> Bubblewrap | str:
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed (there is no bwrap on PATH)"
    for has_layers in (True, False):
        bubblewrap = Bubblewrap(str(Path(program).absolute()), has_layers)
        try:
            tried = await run_program(
                [*bubblewrap.command(), "/bin/sh", "-c", ":"], cwd=Path("/"), env={}, timeout=PATIENCE
            )
        except OSError as error:
            return f"bubblewrap cannot be run ({error})"
        if tried.code == 0:
            return bubblewrap
    words = " ".join(tried.stderr.decode(errors="replace").split())
    return f"bubblewrap does not work here ({words or f'exit code {tried.code}'})"
