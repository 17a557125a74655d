"""What it means when an agent's turn or process ends without a cause on the board."""

from watchkeep.model.observations import Ended, Fault, FaultKind, TurnEnded
from watchkeep.model.run import Actor, Cause, Ending, Run
from watchkeep.model.run_spec import Protocol

REMINDERS = 2
WAITS = Ending(Cause.WAITING, Actor.AGENT, "the agent waits for its children")


def ending_of_turn(run: Run, turn: TurnEnded, *, awaits_children: bool) -> Ending | None:
    """None: remind the agent that a turn's end is not a finish."""
    if turn.fault:
        return _ending_of_fault(turn.fault)
    if awaits_children:
        return WAITS
    if run.reminders < REMINDERS:
        return None
    return Ending(Cause.UNFINISHED, Actor.SUPERVISOR, f"the agent did not call `finish`, after {REMINDERS} reminders")


def ending_of_process(protocol: Protocol, ended: Ended) -> Ending:
    if ended.fault:
        return _ending_of_fault(ended.fault)
    if protocol is Protocol.COMMAND and ended.exit and ended.exit.code == 0:
        return Ending(Cause.FINISHED, Actor.AGENT, "the agent exited with code 0")
    return Ending(Cause.CRASHED, Actor.AGENT, f"the agent {ended.exit or 'was never started'}")


def _ending_of_fault(fault: Fault) -> Ending:
    if fault.kind is FaultKind.START:
        return Ending(Cause.FAILED_TO_START, Actor.AGENT, fault.detail)
    return Ending(Cause.FAULT, Actor.AGENT if fault.kind is FaultKind.TURN else Actor.SUPERVISOR, fault.detail)
