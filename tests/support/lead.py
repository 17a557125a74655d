"""Plays a lead on the `board` fixture."""

from functools import partial

from watchkeep.board import leads
from watchkeep.model.observations import TurnEnded

LEAD = {"lead": {"agent": "chief"}, "agents": {"chief": {"protocol": "acp", "command": ["true", "chief"]}}}
APPROACH = "Split the goal by module, so that each part can be checked alone. " * 3


class PlayedLead:
    def __init__(self, board, run):
        self.board, self.run = board, run
        self.call, self.do = run.call, run.do

    @classmethod
    async def seated(cls, board):
        """Started, and past its opening turn."""
        board.configure(**LEAD)
        await board.here("register")
        lead = cls(board, await board.next_run())
        await lead.end_turn()
        return lead

    async def end_turn(self, said=""):
        await self.board.store.write(partial(leads.end_turn, run_id=self.run.id, turn=TurnEnded("end_turn", said=said)))

    async def begin_turn(self):
        """The message that the supervisor has for it now, if any."""
        self.run.orders.clear()
        await self.board.dispatch()
        for order in self.run.orders[-1:]:
            assert await self.board.store.write(partial(leads.begin_turn, action=order))
            return order.message
        return None

    async def prompts(self, after=0):
        """Let time pass, and answer each message with nothing. Returns their kinds."""
        self.board.now += after
        kinds = []
        while message := await self.begin_turn():
            kinds.append(message.kind)
            await self.end_turn()
        return kinds

    async def plan(self, goal, *titles):
        await self.do("note", task=goal, kind="decision", text="By module")
        return (await self.do("plan", task=goal, approach=APPROACH, subtasks=[{"title": one} for one in titles]))[
            "tasks"
        ]
