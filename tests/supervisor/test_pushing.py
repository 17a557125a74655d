from tests.support.repositories import git
from tests.support.supervising import InProcess
from tests.support.waiting import eventually
from watchkeep.supervisor import pusher

BRANCH = "watchkeep/landed"


async def test_a_bad_remote_is_shown_retried_and_never_forced_while_work_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(pusher, "FIRST_BACKOFF", 0.05)
    monkeypatch.setattr(pusher, "LONGEST_BACKOFF", 0.2)
    site, remote = InProcess(tmp_path), tmp_path / "remote.git"
    repository = site.project(remote="origin")
    git(repository, "remote", "add", "origin", str(remote))

    async def shown(words):
        return words in await site.status_text()

    def is_pushed():
        return git(remote, "for-each-ref", "--format=%(objectname)") == git(repository, "rev-parse", BRANCH)

    async with site.running():
        await site.done(await site.add(repository))
        await eventually(lambda: shown("is not pushed to origin"))
        git(tmp_path, "init", "--bare", str(remote))
        await eventually(is_pushed)

        theirs = git(repository, "commit-tree", "-p", BRANCH, "-m", "Theirs", f"{BRANCH}^{{tree}}")
        git(repository, "push", "origin", f"{theirs}:refs/heads/{BRANCH}")
        await site.done(await site.add(repository))
        await eventually(lambda: shown("never forces"))
        assert git(remote, "rev-parse", BRANCH) == theirs

        git(remote, "branch", "--delete", "--force", BRANCH)
        await site.done(await site.add(repository))
    assert is_pushed()
