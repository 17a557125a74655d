import asyncio
import errno
import os
import signal
import sys

import psutil
import pytest

from tests.processes.scripts import announced, best_hidden, is_gone
from tests.support.waiting import eventually
from watchkeep.model.sizes import EVIDENCE_BYTES
from watchkeep.model.work import Exit, Outcome
from watchkeep.processes.keepers import Keepers


def test_streams_carry_data_and_no_descriptor_is_left(run_on_each_loop, records, portable, place):
    async def converse(keepers):
        tree = await keepers.start(["sh", "-c", "cat; echo bye >&2"], grace=600, **place)
        echoed = asyncio.create_task(tree.stdout.read())
        tree.stdin.write(data := os.urandom(1_000_000))
        await tree.stdin.drain()
        tree.stdin.close()
        assert await asyncio.gather(echoed, tree.exited(), tree.exited()) == [data, Exit(0), Exit(0)]
        assert await tree.end() == 0
        assert await tree.stderr.read() == b"bye\n"
        tree.stdin.write(b"too late")
        with pytest.raises(ConnectionError):
            await tree.stdin.drain()

    async def scenario():
        before = psutil.Process().num_fds()
        async with Keepers(records, portable=portable) as keepers:
            await converse(keepers)
        assert psutil.Process().num_fds() <= before

    run_on_each_loop(scenario())


async def test_a_program_that_cannot_run_says_why(keepers, place, tmp_path):
    (tmp_path / "plain").touch()
    for argv, changes, expected in [
        (["no-such-program"], {}, errno.ENOENT),
        (["true"], {"env": {"PATH": str(tmp_path)}}, errno.ENOENT),
        (["true"], {"cwd": tmp_path / "missing"}, errno.ENOENT),
        (["./plain"], {}, errno.EACCES),
        (["true", "x" * 3_000_000], {}, errno.E2BIG),
        (["true", "a\0b"], {}, errno.EINVAL),
        ([], {}, errno.EINVAL),
    ]:
        with pytest.raises(type(OSError(expected, ""))) as caught:
            await keepers.start(argv, grace=1, **place | changes)
        assert caught.value.errno == expected


async def test_arguments_arrive_as_they_are(keepers, place):
    tree = await keepers.start(["printf", "%s", "-é 日本\n'\udcff"], grace=1, **place)
    assert await tree.stdout.read() == os.fsencode("-é 日本\n'\udcff")


async def test_a_program_inherits_no_descriptor_session_or_ignored_signal(keepers, place):
    code = """
import os, signal
print([n for n in range(64) if os.path.exists(f"/dev/fd/{n}")], signal.getsignal(signal.SIGQUIT).name, os.getsid(0))"""
    before = signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    try:
        await keepers.start(["sleep", "600"], grace=1, **place)
    finally:
        signal.signal(signal.SIGQUIT, before)
    tree = await keepers.start([sys.executable, "-ISc", code], grace=1, **place)
    inherited, session = (await tree.stdout.read()).decode().rsplit(maxsplit=1)
    assert inherited == "[0, 1, 2] SIG_DFL"
    assert int(session) != os.getsid(0)


@pytest.mark.parametrize("mishap", ["kill", "suspend"])
async def test_trees_start_and_end_after_a_mishap_to_the_forker(start, mishap):
    first = await start("exec sleep 600")
    forker = psutil.Process(first.pid).parent().parent()
    getattr(forker, mishap)()
    if mishap == "kill":
        await eventually(lambda: is_gone(forker))
    assert await (await start("exit 4")).exited() == Exit(4)
    assert await first.end() == 1


async def test_a_cancelled_start_leaves_nothing(start, records):
    starting = asyncio.create_task(start("exec sleep 600"))
    await asyncio.sleep(0)
    starting.cancel()
    await asyncio.wait([starting])
    assert starting.cancelled()
    assert not list(records.iterdir())


async def test_a_shell_command_gives_all_its_output_and_keeps_the_end(keepers, place):
    pieces = []
    command = "cat; yes 日本 | head -n 50000; echo ends >&2; exit 2"
    outcome = await keepers.run_shell(command, timeout=60, grace=1, on_output=pieces.append, **place)
    assert "".join(pieces) == "日本\n" * 50000 + "ends\n"
    assert outcome == Outcome(Exit(2), "".join(pieces).encode()[-EVIDENCE_BYTES:].decode(errors="ignore"))


async def test_a_late_shell_command_times_out(keepers, place):
    outcome = await keepers.run_shell("exec sleep 600", timeout=0.01, grace=600, **place)
    assert outcome == Outcome(Exit(signal=signal.SIGTERM), "", timed_out=True)


async def test_a_cancelled_shell_command_leaves_nothing(keepers, place, portable):
    pieces = []
    command = f"trap '' TERM; {best_hidden(portable)}; sleep 600"
    call = asyncio.create_task(keepers.run_shell(command, timeout=600, grace=0.05, on_output=pieces.append, **place))
    daemon = psutil.Process(int(await eventually(lambda: "".join(pieces))))
    while call.cancel():
        await asyncio.sleep(0.001)
    assert call.cancelled()
    assert is_gone(daemon)


async def test_leaving_the_context_ends_every_tree(records, portable, place):
    async with Keepers(records, portable=portable) as keepers:
        script = ["sh", "-c", "echo $$; exec sleep 600"]
        trees = await asyncio.gather(*(keepers.start(script, grace=600, **place) for _ in range(5)))
        processes = [await announced(tree) for tree in trees]
        processes += [processes[0].parent(), processes[0].parent().parent()]
    assert all(map(is_gone, processes))
    with pytest.raises(OSError, match="shutting down"):
        await keepers.start(["true"], grace=1, **place)
