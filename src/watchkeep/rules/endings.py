"""What it means when an agent's turn or process ends without a cause on the board."""

from watchkeep.model.observations import Ended, Fault, FaultKind, TurnEnded
from watchkeep.model.run import Actor, Cause, Ending, Role, Run
from watchkeep.model.run_spec import Protocol

REMINDERS = 2
# A task that takes down its machine, as by using all its memory, must not be blameless for ever.
MOST_LOST_MACHINES = 5
NO_VERDICT = Ending(Cause.UNFINISHED, Actor.AGENT, "the reviewer exited without a verdict")
WAITS = Ending(Cause.WAITING, Actor.AGENT, "the agent waits for its children")

# 126 and 127 are a shell's words for a program that cannot be executed.
_EXIT_CODES: dict[int | None, Cause] = {
    0: Cause.FINISHED,
    75: Cause.USAGE_LIMIT,
    77: Cause.SIGN_IN,
    126: Cause.FAILED_TO_START,
    127: Cause.FAILED_TO_START,
}
_FAULTS = {
    FaultKind.START: Cause.FAILED_TO_START,
    FaultKind.USAGE_LIMIT: Cause.USAGE_LIMIT,
    FaultKind.LOST: Cause.MACHINE_LOST,
    FaultKind.SIGN_IN: Cause.SIGN_IN,
}


def ending_of_turn(run: Run, turn: TurnEnded, *, awaits_children: bool) -> Ending | None:
    """None: remind the agent that a turn's end is not a finish."""
    if turn.fault:
        return ending_of_fault(turn.fault)
    if awaits_children:
        return WAITS
    if run.reminders < REMINDERS:
        return None
    verb = "review" if run.role is Role.REVIEWER else "finish"
    return Ending(Cause.UNFINISHED, Actor.SUPERVISOR, f"the agent did not call `{verb}`, after {REMINDERS} reminders")


def ending_of_process(protocol: Protocol, ended: Ended) -> Ending:
    if ended.fault:
        return ending_of_fault(ended.fault)
    if protocol is Protocol.COMMAND and ended.exit and ended.exit.code in _EXIT_CODES:
        return Ending(_EXIT_CODES[ended.exit.code], Actor.AGENT, f"the agent {ended.exit}")
    return Ending(Cause.CRASHED, Actor.AGENT, f"the agent {ended.exit or 'was never started'}")


def ending_of_fault(fault: Fault) -> Ending:
    actor = Actor.SUPERVISOR if fault.kind in (FaultKind.WORKSPACE, FaultKind.SETUP, FaultKind.LOST) else Actor.AGENT
    return Ending(_FAULTS.get(fault.kind, Cause.FAULT), actor, fault.detail, fault.resets_at)
