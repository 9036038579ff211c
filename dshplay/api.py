"""All that a module needs. Ours use nothing else, so a user's module can do whatever they do."""

import importlib
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem, did_you_mean
from dshplay.harness import dotenv, packages
from dshplay.harness.syntax.merge import ABSENT
from dshplay.harness.syntax.values import Js
from dshplay.host import programs, runtime, sources
from dshplay.host.arguments import Arguments, BadArgument, Duration, Secret, arg, given
from dshplay.host.expressions import Condition, Expression
from dshplay.host.installer import Requirement
from dshplay.host.modes import Mode
from dshplay.host.module import Action, Module, Result, Upload
from dshplay.host.placing import Attributes, Placing
from dshplay.host.plan import Controller
from dshplay.host.row_edits import Wish
from dshplay.host.stage import Stage

if TYPE_CHECKING:
    from dshplay.host import operations
    from dshplay.keeper.power.policy import PowerAction, PowerPolicy, check_grace
    from dshplay.keeper.rules import ResumeRules

# Only a play with a service pays for importing these.
_LATER = {
    "operations": "dshplay.host.operations",
    "ResumeRules": "dshplay.keeper.rules",
    **dict.fromkeys(("PowerAction", "PowerPolicy", "check_grace"), "dshplay.keeper.power.policy"),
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
    "Secret",
    "Stage",
    "Upload",
    "Wish",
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
