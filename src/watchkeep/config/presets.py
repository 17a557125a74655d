"""The agents that Watchkeep knows by name."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Preset:
    title: str
    command: tuple[str, ...]
    package: str  # on npm
    # The program that people know the agent by, where ACP needs a separate adapter.
    known_as: str | None = None

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"


PRESETS = {
    "claude": Preset("Claude Code", ("claude-agent-acp",), "@agentclientprotocol/claude-agent-acp", "claude"),
    "codex": Preset("Codex", ("codex-acp",), "@agentclientprotocol/codex-acp", "codex"),
    "gemini": Preset("Gemini CLI", ("gemini", "--acp"), "@google/gemini-cli"),
    "opencode": Preset("OpenCode", ("opencode", "acp"), "opencode-ai"),
    "qwen": Preset("Qwen Code", ("qwen", "--acp"), "@qwen-code/qwen-code"),
}
