"""How the last push of a project's landing branch went."""

from dataclasses import replace

from watchkeep.board.history import alert, record
from watchkeep.model import wording
from watchkeep.model.project import Push
from watchkeep.model.run import Actor
from watchkeep.store.transaction import Transaction


def record_push(tx: Transaction, project_id: int, push: Push) -> None:
    if (project := tx.projects.get(project_id, lock=True)) is None:
        return
    tx.projects.put(replace(project, push=push))
    if push.problem is None:
        record(
            tx, project, "pushed", Actor.SUPERVISOR, f"Pushed {push.commit[:10]} to {push.remote}.", commit=push.commit
        )
    elif push.failures == 1:
        cause = wording.shortened(push.problem, 600)
        alert(tx, project, f"The landing branch was not pushed. Work goes on, and the push is tried again. {cause}")
