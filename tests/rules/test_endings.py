import pytest

from tests.support.situations import run
from watchkeep.model.observations import Fault, FaultKind, TurnEnded
from watchkeep.model.run import Cause
from watchkeep.rules.endings import ending_of_turn

AT_LIMIT = Fault(FaultKind.USAGE_LIMIT, "the quota is used up")


@pytest.mark.parametrize(
    ("fault", "awaits_children", "reminders", "cause"),
    [
        (None, False, 1, None),
        (None, False, 2, Cause.UNFINISHED),
        (None, True, 2, Cause.WAITING),
        (AT_LIMIT, True, 0, Cause.USAGE_LIMIT),
    ],
)
def test_a_turns_end_is_a_fault_or_else_a_wait_or_else_earns_two_reminders(fault, awaits_children, reminders, cause):
    ending = ending_of_turn(run(1, reminders=reminders), TurnEnded("end_turn", fault), awaits_children=awaits_children)
    assert (ending and ending.cause) == cause
