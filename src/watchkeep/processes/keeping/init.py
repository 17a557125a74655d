"""The first process in a sandbox. It starts the program, reaps orphans, and stays until it is the last one left.

Bubblewrap's own would report a signal as an exit code, and end the rest of the tree without grace. This one is run as
a script for every tree, so it imports only what is built into the interpreter. Its stdin is a socket to the keeper:

    keeper:   the arguments, the environment and the descriptors of the three streams
    program:  one byte, to which the kernel adds the pid that the keeper knows it by
    keeper:   one byte, once it has noted that pid
    init:     the errno of the exec, which is 0 for success; and later the program's wait status
"""

import _signal  # type: ignore[import-not-found]
import marshal
import os
import sys

KEEPER = 0
NUMBER_BYTES = 4


def main() -> None:
    # The kernel keeps from a first process every signal that it has no handler for.
    for number in (_signal.SIGINT, _signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    argv, env, streams = marshal.load(sys.stdin.buffer)
    failures, failure = os.pipe()
    if not (program := os.fork()):
        try:
            _become(argv, env, streams)
        except OSError as error:
            _tell(failure, error.errno or 0)
        finally:
            os._exit(127)
    for descriptor in {failure, *streams}:
        os.close(descriptor)
    _tell(KEEPER, int.from_bytes(os.read(failures, NUMBER_BYTES)))
    while True:
        try:
            pid, status = os.wait()
        except ChildProcessError:
            os._exit(0)
        if pid == program:
            _tell(KEEPER, status)


def _become(argv: list[bytes], env: dict[bytes, bytes], streams: list[int]) -> None:
    os.setpgid(0, 0)
    os.write(KEEPER, b"?")
    if os.read(KEEPER, 1):
        for target, descriptor in enumerate(streams):
            os.dup2(descriptor, target)
            os.set_inheritable(descriptor, False)
        os.execvpe(argv[0], argv, env)


def _tell(descriptor: int, number: int) -> None:
    os.write(descriptor, number.to_bytes(NUMBER_BYTES))


if __name__ == "__main__":
    main()
