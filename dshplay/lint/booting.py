"""`validate --boot`: what a trial boot adds to the findings of the static checks."""

from pathlib import Path

from dshplay.errors import Position, Problem
from dshplay.harness.rulebook import severity
from dshplay.lint.validation import Validation
from dshplay.profile.stage import Stage

# A rule of the boot -> the rule under which a static check reports the same fault.
_FOUND_BOTH_WAYS = {
    "unknown-preset": "unknown-preset",
    "unknown-model": "unknown-model",
    "sessions-unreadable": "sessions-unreadable",
    "client-failed": "client-failed",
    "mcp-command-missing": "mcp-command-missing",
    "skill-not-loaded": "bad-skill",
}


def with_boot(
    validation: Validation, stage: Stage, found: list[Problem], subject: Path, obstacle: str = ""
) -> list[Problem]:
    """Add to `found`, if --boot is given. An `obstacle` is what would make a boot say nothing of the subject."""
    if not validation.settings.boot:
        return found
    place = Position(str(subject))
    if not stage.harness.find():
        return [
            *found,
            Problem("it was not booted, for lack of a harness", "name one with --dsh-bin", place, "unchecked"),
        ]
    if obstacle:
        return [*found, Problem(f"it was not booted, because of {obstacle}", "fix those first", place, "unchecked")]
    # Start-up cost: only --boot pays for the trial and for jsonschema.
    from dshplay.change.trial import Trial
    from dshplay.lint.config_schema import check_configs, check_keys_with_schemas

    trial = Trial(stage)
    booted = [*trial.problems(), *check_configs(trial), *check_keys_with_schemas(stage)]
    return _merged(found, booted)


def _merged(static: list[Problem], booted: list[Problem]) -> list[Problem]:
    """Report once what both have found: as the static check has it, at its line, unless the boot is surer."""
    for boot_rule, static_rule in _FOUND_BOTH_WAYS.items():
        ours = [each for each in static if each.rule == static_rule]
        theirs = [each for each in booted if each.rule == boot_rule]
        errors = [sum(severity(each) == "error" for each in problems) for problems in (ours, theirs)]
        if errors[1] > errors[0]:
            static = [each for each in static if each not in ours]
        elif len(theirs) <= len(ours):
            booted = [each for each in booted if each not in theirs]
    return static + booted
