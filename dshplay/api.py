"""All that a module needs. Ours use nothing else, so a user's module can do whatever they do."""

import importlib
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem, did_you_mean
from dshplay.harness import dotenv, packages
from dshplay.harness.syntax.merge import ABSENT
from dshplay.harness.syntax.values import Js
from dshplay.language.arguments import Arguments, BadArgument, Duration, Secret, arg, given
from dshplay.language.expressions import Condition, Expression
from dshplay.language.modes import Mode
from dshplay.language.plan import Controller
from dshplay.profile import sources
from dshplay.profile.installer import Requirement
from dshplay.profile.row_edits import RowSpec
from dshplay.profile.stage import Stage
from dshplay.run.file_arguments import Attributes, Placing
from dshplay.run.module import Action, Module, Result, Upload
from dshplay.store import runtime
from dshplay.system import programs

if TYPE_CHECKING:
    from dshplay.protocol.power_policy import PowerAction, PowerPolicy, check_grace
    from dshplay.protocol.resume_rules import ResumeRules
    from dshplay.run import operations

# Only a play with a service pays for importing these.
_LATER = {
    "operations": "dshplay.run.operations",
    "ResumeRules": "dshplay.protocol.resume_rules",
    **dict.fromkeys(("PowerAction", "PowerPolicy", "check_grace"), "dshplay.protocol.power_policy"),
}


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"dshplay.api has no '{name}'")
    module = importlib.import_module(_LATER[name])
    return getattr(module, name, module)


__all__ = [
    "ABSENT",
    "Action",
    "Arguments",
    "Attributes",
    "BadArgument",
    "Condition",
    "Controller",
    "Duration",
    "Expression",
    "Js",
    "Mode",
    "Module",
    "Placing",
    "PowerAction",
    "PowerPolicy",
    "Problem",
    "Requirement",
    "Result",
    "ResumeRules",
    "RowSpec",
    "Secret",
    "Stage",
    "Upload",
    "arg",
    "check_grace",
    "did_you_mean",
    "dotenv",
    "given",
    "operations",
    "packages",
    "programs",
    "runtime",
    "sources",
]
