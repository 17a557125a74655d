import asyncio
import signal


def told_to_end() -> asyncio.Event:
    """Set by Ctrl-C, TERM or a closed terminal."""
    event = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under `nohup`, a closed terminal is meant to change nothing.
        if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, event.set)
    return event
