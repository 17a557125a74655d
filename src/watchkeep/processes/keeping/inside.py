"""What runs inside a sandbox beside its program. It is run as a script for every tree, so it imports next to nothing.

The first process is a shell. Bubblewrap's own would end the rest of the tree without grace, and a Python would hold
3 MB for as long as the agent lives. Its stdin is a socket to the keeper:

    start:   one byte, to which the kernel adds the pid that the keeper knows it by
    keeper:  one byte with the three streams and a socket for a failed exec's errno; the arguments and the environment
    shell:   the program's status, as a line
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

# "$@" runs this file. The sandbox ends with its first process, so that stays until it is the last one left.
FIRST_PROCESS = """
trap '' INT
"$@" start
echo $? >&0
kill -s 0 -- -1 2>/dev/null && exec "$@" reap
"""
KEEPER = 0
HELLO = b"?"
DESCRIPTORS = 4


def start() -> None:
    """Become the program. The streams come by way of the socket, so that the shell holds none of them open."""
    for number in (_signal.SIGINT, _signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.setpgid(0, 0)
    os.write(KEEPER, HELLO)
    keeper = _socket.socket(fileno=KEEPER)
    _, [(_, _, descriptors)], _, _ = keeper.recvmsg(1, _socket.CMSG_SPACE(4 * DESCRIPTORS), _socket.MSG_CMSG_CLOEXEC)
    *streams, failures = memoryview(descriptors).cast("i")
    argv, env = marshal.load(sys.stdin.buffer)
    try:
        for target, descriptor in enumerate(streams):
            os.dup2(descriptor, target)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(failures, b"%d" % (error.errno or 0))
    os._exit(127)


def reap() -> None:
    while True:
        try:
            os.wait()
        except ChildProcessError:
            return


if __name__ == "__main__":
    {"start": start, "reap": reap}[sys.argv[1]]()
