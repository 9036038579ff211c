"""All that a module needs. Ours use nothing else, so a user's module can do whatever they do."""

from typing import TYPE_CHECKING

from dshplay.errors import Problem, did_you_mean
from dshplay.harness import dotenv, packages
from dshplay.harness.syntax.merge import ABSENT, overlay
from dshplay.harness.syntax.source import Source
from dshplay.harness.syntax.values import Js
from dshplay.language.arguments import Arguments, BadArgument, Duration, Secret, arg, given
from dshplay.language.expressions import Condition, Expression
from dshplay.language.modes import Mode
from dshplay.language.patterns import check_pattern, in_time
from dshplay.language.plan import Claim, Controller, Upload
from dshplay.language.values import as_tested
from dshplay.profile import old_settings, sources
from dshplay.profile.installer import Requirement
from dshplay.profile.row_edits import RowSpec
from dshplay.run.command_arguments import Running
from dshplay.run.file_arguments import Attributes, Placing, Replacing, as_written, describe_file, owner_names
from dshplay.run.host import Host, Result
from dshplay.run.module import Action, Lock, Module
from dshplay.system import programs

if TYPE_CHECKING:
    from dshplay.harness import skills, team_rows
    from dshplay.harness.skill_names import skill_name
    from dshplay.profile.presets import Recipe
    from dshplay.protocol.power_policy import PowerAction, PowerPolicy, check_grace
    from dshplay.protocol.resume_rules import ResumeRules
    from dshplay.store import runtime
else:
    # Few modules need these. To import them only on demand saves 2% of a run that changes nothing.
    _ON_DEMAND = {
        "dshplay.harness": ("skills", "team_rows"),
        "dshplay.harness.skill_names": ("skill_name",),
        "dshplay.profile.presets": ("Recipe",),
        "dshplay.protocol.power_policy": ("PowerAction", "PowerPolicy", "check_grace"),
        "dshplay.protocol.resume_rules": ("ResumeRules",),
        "dshplay.store": ("runtime",),
    }

    def __getattr__(name):
        for source, names in _ON_DEMAND.items():
            if name in names:
                return getattr(__import__(source, fromlist=[name]), name)
        raise AttributeError(f"dshplay.api has no {name}")


# The name that release 0.2 gave to the type of a module's `host`.
Stage = Host

__all__ = [
    "ABSENT",
    "Action",
    "Arguments",
    "Attributes",
    "BadArgument",
    "Claim",
    "Condition",
    "Controller",
    "Duration",
    "Expression",
    "Host",
    "Js",
    "Lock",
    "Mode",
    "Module",
    "Placing",
    "PowerAction",
    "PowerPolicy",
    "Problem",
    "Recipe",
    "Replacing",
    "Requirement",
    "Result",
    "ResumeRules",
    "RowSpec",
    "Running",
    "Secret",
    "Source",
    "Stage",
    "Upload",
    "arg",
    "as_tested",
    "as_written",
    "check_grace",
    "check_pattern",
    "describe_file",
    "did_you_mean",
    "dotenv",
    "given",
    "in_time",
    "old_settings",
    "overlay",
    "owner_names",
    "packages",
    "programs",
    "runtime",
    "skill_name",
    "skills",
    "sources",
    "team_rows",
]
