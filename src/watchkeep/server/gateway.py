"""The one way in for a verb, whichever protocol carried it."""

from watchkeep.config.spelling import suggestion
from watchkeep.model import wording
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.run import Run
from watchkeep.server.arguments import parse
from watchkeep.server.backend import Backend
from watchkeep.server.reply import Reply
from watchkeep.server.verbs import reading, working
from watchkeep.server.verbs.verb import VERBS, Call

# Importing a module defines its verbs.
VERB_MODULES = (reading, working)


class Gateway:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.verbs = VERBS

    async def caller(self, token: str) -> Run:
        return await Call(self.backend, token).read(lambda _, run: run)

    async def call(self, token: str, name: str, given: object) -> Reply:
        try:
            if (verb := self.verbs.get(name)) is None:
                name = wording.shortened(name, 60)
                raise WatchkeepError(Code.NOT_FOUND, f"There is no verb {name!r}.", suggestion(name, self.verbs))
            arguments = parse(verb.arguments, given)
        except WatchkeepError as error:
            return await self.refuse(token, error)
        try:
            return await verb.handle(Call(self.backend, token), arguments)
        except WatchkeepError as error:
            return Reply.refusal(error)

    async def refuse(self, token: str, error: WatchkeepError) -> Reply:
        """A malformed call. One who has no right to call is told that instead."""
        try:
            await self.caller(token)
        except WatchkeepError as graver:
            return Reply.refusal(graver)
        return Reply.refusal(error)
