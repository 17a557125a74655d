"""How a verb is defined: one decorated function, whose name, docstring and argument type say the rest."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from watchkeep.board.callers import fence, identify
from watchkeep.model.run import Run
from watchkeep.server.arguments import A, Arguments
from watchkeep.server.backend import Backend
from watchkeep.server.reply import Reply
from watchkeep.store.transaction import Transaction

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Call:
    """One call of a verb. Each of its transactions first proves who is calling, and that the run is live."""

    backend: Backend
    token: str

    async def read(self, function: Callable[[Transaction, Run], T]) -> T:
        def fenced(tx: Transaction) -> T:
            run = identify(tx, self.token)
            fence(run, writes=False)
            return function(tx, run)

        return await self.backend.store.read(fenced)

    async def write(self, function: Callable[[Transaction, Run], Reply]) -> Reply:
        def fenced(tx: Transaction) -> Reply:
            run = identify(tx, self.token)
            fence(run, writes=True)
            return function(tx, run)

        return await self.backend.store.write(fenced)


@dataclass(frozen=True, slots=True)
class Verb:
    name: str
    description: str
    arguments: type[Arguments]
    handle: Callable[[Call, Any], Awaitable[Reply]]
    read_only: bool


VERBS: dict[str, Verb] = {}
Handler = Callable[[Call, A], Awaitable[Reply]]


def verb(*, read_only: bool = False) -> Callable[[Handler[A]], Handler[A]]:
    def define(handle: Handler[A]) -> Handler[A]:
        description = " ".join((inspect.getdoc(handle) or "").split())
        arguments = get_type_hints(handle)["arguments"]
        VERBS[handle.__name__] = Verb(handle.__name__, description, arguments, handle, read_only)
        return handle

    return define
