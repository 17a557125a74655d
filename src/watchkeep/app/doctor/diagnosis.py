"""What a trial means."""

from datetime import datetime

from watchkeep.app.doctor.findings import Finding
from watchkeep.app.doctor.trial import Trial
from watchkeep.config.home import SETTINGS_FILE
from watchkeep.config.presets import PRESETS
from watchkeep.model import wording
from watchkeep.model.observations import FaultKind
from watchkeep.model.run import Cause, Ending
from watchkeep.model.run_spec import Protocol
from watchkeep.rules.endings import ending_of_fault, ending_of_process


def subject_of(agent: str) -> str:
    return f"agent {agent}"


def diagnose(trial: Trial) -> Finding:
    subject, ended = subject_of(trial.agent.name), trial.ended
    if ended.fault and ended.fault.kind in (FaultKind.WORKSPACE, FaultKind.SETUP):
        detail = f"It could not be tried. {ended.fault.detail}"
        return Finding.failed(subject, detail, "Mend that, and run `watchkeep doctor` again.", ended.last_output)
    if trial.turn and trial.turn.fault:
        return _failure(trial, ending_of_fault(trial.turn.fault))
    if trial.timed_out:
        return Finding.failed(
            subject,
            f"It started, but did not end a small turn within {wording.duration(trial.patience)}.",
            "Run it by hand: some agents wait out a usage limit in silence. If it is only slow, raise `limits.start`.",
            ended.last_output,
        )
    if not trial.turn and (ending := ending_of_process(trial.agent.protocol, ended)).cause is not Cause.FINISHED:
        return _failure(trial, ending)
    return _reach(trial)


def _failure(trial: Trial, ending: Ending) -> Finding:
    agent = trial.agent
    preset = PRESETS.get(agent.preset or "")
    by_hand = f"Run it by hand, and look at [agents.{agent.name}] in {SETTINGS_FILE}."
    match ending.cause:
        case Cause.SIGN_IN:
            program = f"`{preset.known_as or preset.command[0]}`" if preset else "its own program"
            what, remedy = "It is not signed in", f"Sign in with {program}, or set its key in the environment."
        case Cause.USAGE_LIMIT:
            until = f" until {datetime.fromtimestamp(ending.resets_at):%b %d %H:%M}" if ending.resets_at else ""
            what, remedy = f"It is at a usage limit{until}", "Wait for the limit to reset, or use another agent."
        case cause if cause is Cause.FAILED_TO_START or not trial.ready:
            what, remedy = "It does not start", by_hand
        case _:
            what, remedy = "It failed its turn", by_hand
    detail = f"{what}: {ending.detail.removesuffix('.')}."
    # An ACP agent has stated these two causes itself, and the rest of its output is only its log.
    stated = agent.protocol is Protocol.ACP and ending.cause in (Cause.SIGN_IN, Cause.USAGE_LIMIT)
    return Finding.failed(subject_of(agent.name), detail, remedy, "" if stated else trial.ended.last_output)


def _reach(trial: Trial) -> Finding:
    subject, output = subject_of(trial.agent.name), trial.ended.last_output
    if trial.agent.protocol is Protocol.COMMAND:
        verbs = (
            "and called a verb over HTTP" if trial.contact.called else "and called no verb, which a command need not"
        )
        return Finding.ok(subject, f"It ran, exited with code 0 {verbs}.")
    if trial.contact.called:
        return Finding.ok(subject, "It starts, is signed in and called a verb.")
    remedy = "Let it use the MCP server `watchkeep`, over HTTP on 127.0.0.1: look at its own settings and at any proxy."
    if trial.contact.listed:
        detail = "It is signed in and fetched the list of verbs, but did not call one when asked to."
        return Finding.warning(subject, detail, remedy, output)
    return Finding.failed(subject, "It does not reach the verbs, so it could never finish a task.", remedy, output)
