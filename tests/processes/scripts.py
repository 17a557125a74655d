"""Shell lines that start awkward descendants, each of which prints its pid, and ways to look at them."""

import shlex
import sys

import psutil


def _detach(environment):
    code = f"""
import os, shutil
if not os.fork():
    os.setsid()
    if not os.fork():
        os.execve("/bin/sh", ["sh", "-c", "echo $$; exec " + shutil.which("sleep") + " 600"], {environment})
    os._exit(0)
os.wait()
"""
    return shlex.join([sys.executable, "-ISc", code])


DAEMON = _detach("os.environ")  # an orphan in a session of its own
DISGUISED_DAEMON = _detach("{}")  # the same with no environment
DEAF = "trap '' TERM; echo $$; exec sleep 600"


def best_hidden(portable):
    return DAEMON if portable else DISGUISED_DAEMON


async def announced(tree):
    return psutil.Process(int(await tree.stdout.readline()))


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_frozen(process):
    return process.status() == psutil.STATUS_STOPPED
