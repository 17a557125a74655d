import tomllib

import pytest

from watchkeep.config.proposal import propose_caches, propose_commands, settings_text
from watchkeep.config.settings import Settings

WITH_TESTS = '{"scripts": {"test": "vitest run"}}'
AS_NPM_INIT_LEAVES_IT = r'{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}'


@pytest.mark.parametrize(
    ("files", "check", "setup"),
    [
        ({}, None, None),
        ({"package.json": WITH_TESTS}, "npm test", "npm install"),
        ({"package.json": WITH_TESTS, "package-lock.json": ""}, "npm test", "npm ci"),
        ({"package.json": WITH_TESTS, "pnpm-lock.yaml": ""}, "pnpm run test", "pnpm install --frozen-lockfile"),
        ({"package.json": AS_NPM_INIT_LEAVES_IT}, None, None),
        ({"Makefile": "all:\ntest: all\n", "go.mod": ""}, "make test", None),
        ({"Makefile": "all:\n", "go.mod": ""}, "go test ./...", None),
        ({"uv.lock": ""}, "uv run pytest -q", "uv sync"),
        ({"test_dates.py": ""}, "pytest -q", None),
    ],
)
def test_the_check_is_proposed_from_the_repositorys_files(tmp_path, files, check, setup):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert propose_commands(tmp_path) == (check, setup)


@pytest.mark.parametrize("check", [None, "grep \"a\\b\" 'c' &&\necho 日本語 🙂 {{ x }} \x7f"])
def test_the_written_settings_read_back_as_they_were_given(check):
    text = settings_text(agent="codex", check=check, setup=None, base="feature/é")
    assert Settings.model_validate(tomllib.loads(text)) == Settings(agent="codex", check=check, base="feature/é")


def test_the_caches_of_the_repositorys_tools_are_made_writable(tmp_path):
    (tmp_path / "uv.lock").touch()
    text = settings_text(agent="codex", check=None, setup=None, base="main", writable=propose_caches(tmp_path))
    assert tomllib.loads(text)["writable"] == ["~/.cache/uv"]
