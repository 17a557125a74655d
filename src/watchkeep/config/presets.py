"""The agents that Watchkeep knows by name."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Preset:
    title: str
    command: tuple[str, ...]
    package: str  # on npm
    # The program that people know the agent by, where ACP needs a separate adapter.
    known_as: str | None = None
    # Where it keeps its settings, sign-in and sessions, which it may write from inside the sandbox.
    folders: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"


PRESETS = {
    "claude": Preset(
        "Claude Code",
        ("claude-agent-acp",),
        "@agentclientprotocol/claude-agent-acp",
        "claude",
        folders=("${CLAUDE_CONFIG_DIR}", "${XDG_CACHE_HOME}/claude-cli-nodejs"),
        files=("~/.claude.json",),
    ),
    "codex": Preset("Codex", ("codex-acp",), "@agentclientprotocol/codex-acp", "codex", folders=("${CODEX_HOME}",)),
    "gemini": Preset("Gemini CLI", ("gemini", "--acp"), "@google/gemini-cli", folders=("~/.gemini",)),
    "opencode": Preset(
        "OpenCode",
        ("opencode", "acp"),
        "opencode-ai",
        folders=(
            "${XDG_CONFIG_HOME}/opencode",
            "${XDG_DATA_HOME}/opencode",
            "${XDG_STATE_HOME}/opencode",
            "${XDG_CACHE_HOME}/opencode",
        ),
    ),
    "qwen": Preset("Qwen Code", ("qwen", "--acp"), "@qwen-code/qwen-code", folders=("~/.qwen",)),
}
