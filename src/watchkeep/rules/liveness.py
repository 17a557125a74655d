"""Whether a run is alive, and whether it is getting anywhere. These are two questions, and neither is completion."""

from enum import StrEnum

from watchkeep.config.settings import Limits
from watchkeep.model.probe import Probe
from watchkeep.model.run import Actor, Cause, Ending, Run
from watchkeep.model.vitals import Step, Vitals
from watchkeep.model.wording import duration
from watchkeep.rules.actions import EndRun, TakeStep

MOST_REPEATS = 10


class Life(StrEnum):
    ALIVE = "alive"
    DEAD = "dead"
    UNKNOWN = "unknown"  # never kills


def life_of(vitals: Vitals, stale: float) -> Life:
    """Dead takes two witnesses: the keeper's beat, and a probe that does not depend on the keeper."""
    pulse = vitals.pulse
    if pulse is None or pulse.thaws < vitals.thaws:
        return Life.UNKNOWN
    if not pulse.frozen and pulse.beat_age + vitals.since_pulse < stale:
        return Life.ALIVE
    confirmed = pulse.probe is Probe.FROZEN or (pulse.probe is Probe.GONE and not pulse.frozen)
    return Life.DEAD if confirmed and vitals.since_pulse < stale else Life.UNKNOWN


def judge_life(run: Run, vitals: Vitals, stale: float, *, must_stay: bool) -> TakeStep | EndRun | None:
    """`must_stay`: it has children at work, so it is thawed however often it freezes."""
    pulse = vitals.pulse
    # Whatever was frozen together with the supervisor may be thawed a moment later.
    if pulse is None or pulse.thaws < vitals.thaws or (vitals.has_slept and vitals.awake < stale):
        return None
    evidence = {"beat_age": round(pulse.beat_age + vitals.since_pulse, 3), "probe": pulse.probe.value}
    # A thaw harms nobody, so one witness is enough for it.
    if pulse.probe is Probe.FROZEN and (must_stay or not vitals.thaws):
        return TakeStep(run, Step.THAW, "The agent was frozen, and was thawed.", evidence)
    if life_of(vitals, stale) is not Life.DEAD:
        return None
    detail = (
        "the agent froze again after it was thawed" if pulse.probe is Probe.FROZEN else "the agent's process is gone"
    )
    return EndRun(run, Ending(Cause.FROZEN, Actor.SUPERVISOR, detail, evidence=evidence))


def is_silent(vitals: Vitals, seconds: float) -> bool:
    """A command agent may print nothing while it waits for its model, so its silence says nothing."""
    in_tool = vitals.pulse is not None and vitals.pulse.open_tool is not None
    return vitals.takes_prompts and vitals.in_turn and not in_tool and vitals.quiet >= seconds


def judge_silence(run: Run, vitals: Vitals, limits: Limits) -> TakeStep | EndRun | None:
    if is_silent(vitals, limits.silence):
        what = f"showed no sign of life for {duration(limits.silence)}"
    elif vitals.pulse and vitals.pulse.open_tool is not None and vitals.in_tool >= limits.tool:
        what = f"was in one tool call for {duration(limits.tool)}"
    else:
        return None
    evidence = {"quiet": round(vitals.quiet, 3), "in_tool": round(vitals.in_tool, 3)}
    if Step.PROMPT_AGAIN in vitals.taken:
        detail = f"the agent {what}, though it had been prompted again"
        return EndRun(run, Ending(Cause.SILENT, Actor.SUPERVISOR, detail, evidence=evidence))
    return TakeStep(run, Step.PROMPT_AGAIN, f"The agent {what}. Its turn was cancelled, to prompt it again.", evidence)


def judge_progress(run: Run, vitals: Vitals, limits: Limits) -> TakeStep | EndRun | None:
    pulse = vitals.pulse
    repeats = min(pulse.repeats, pulse.tool_calls - vitals.warned_at_call) if pulse else 0
    if repeats >= MOST_REPEATS:
        warning, what = Step.WARN_OF_REPEATS, f"made one tool call with one result {repeats} times in a row"
    elif vitals.in_turn and vitals.unchanged >= limits.progress:
        warning, what = Step.WARN_OF_STALL, f"changed neither its tree nor the board for {duration(limits.progress)}"
    else:
        return None
    evidence = {"unchanged": round(vitals.unchanged, 3), "repeats": repeats}
    if vitals.takes_prompts and warning not in vitals.taken:
        return TakeStep(run, warning, f"The agent {what}, and was warned.", evidence)
    return EndRun(run, Ending(Cause.STALLED, Actor.SUPERVISOR, f"the agent {what}", evidence=evidence))
