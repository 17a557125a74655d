import pytest

from tests.runner.harness import shell
from watchkeep.model.observations import FaultKind
from watchkeep.model.sandbox import SandboxMode, SandboxSpec

pytestmark = pytest.mark.needs("a sandbox")


async def test_an_agent_reads_its_prompt_file_and_writes_the_listed_paths(bench, tmp_path):
    script = 'cp "$1" ~/cache/prompt; cp "$1" "$OTHER/prompt"; touch ~/unlisted "$PWD.state/planted"; exit 3'
    agent = shell(script, "{prompt_file}", env={"HOME": str(tmp_path), "OTHER": str(tmp_path / "other")})
    run = await bench.prompt(agent, "The prompt", sandbox=SandboxSpec(SandboxMode.ON, ("~/cache", "${OTHER}")))
    assert (await run.ended()).exit.code == 3
    assert [(tmp_path / name / "prompt").read_text() for name in ("cache", "other")] == ["The prompt"] * 2
    assert not [*tmp_path.glob("unlisted"), *tmp_path.glob("*.state/planted")]


async def test_a_writable_path_whose_variable_is_unset_is_refused(bench):
    ended = await bench.begin(shell("true"), sandbox=SandboxSpec(SandboxMode.ON, ("${NEVER_SET}/",))).ended()
    assert ended.fault.kind is FaultKind.START
    assert "'NEVER_SET', which is not set" in ended.fault.detail


async def test_a_setup_that_the_sandbox_stops_is_told_of_writable(bench):
    setup = f"LC_ALL=C touch '{bench.repository}/planted'"
    ended = await bench.begin(shell("true"), setup=setup, sandbox=SandboxSpec(SandboxMode.AUTO)).ended()
    assert "list that path under `writable`" in ended.fault.detail
