"""A module's arguments are declared once, as typed fields. Checks, the schema and the reference all read that."""

import re
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NewType, TypeVar

from dshplay.errors import Problem, did_you_mean
from dshplay.harness.syntax.values import JS_KEY, Js
from dshplay.language import modes
from dshplay.language.modes import Mode
from dshplay.language.values import Condition, Expression, Word
from dshplay.secrets import Secrets
from dshplay.secrets.known import texts_in

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


Secret = NewType("Secret", str)
Duration = NewType("Duration", float)

REQUIRED: Any = object()
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
DURATION = r"(?:\d+(?:\.\d+)? ?(?:ms|s|m|h|d) ?)+|\d+(?:\.\d+)?"
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86400}
_NAMES: dict[Any, str] = {
    str: "text",
    Secret: "secret text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    Duration: "a duration such as 45s, 5m or 2h",
    Mode: "a mode such as 0644 or u=rw,go=r",
    Js: "a !!js expression",
    Condition: "a condition",
    Expression: "an expression",
    list: "a list",
    dict: "a mapping",
    Any: "any value",
    object: "any value",
}

T = TypeVar("T", bound="Arguments")


class Spelled:
    """A number that remembers how the playbook wrote it, for `mode: 0644` and `version: 1.10`."""

    text: str

    def __str__(self) -> str:
        return self.text


class SpelledInt(Spelled, int):
    pass


class SpelledFloat(Spelled, float):
    pass


class BadArgument(Problem):
    def __init__(self, argument: str, message: str, fix: str = "") -> None:
        super().__init__(message, fix, rule="bad-argument")
        self.argument = argument


class Parameter(NamedTuple):
    name: str
    type: Any
    doc: str
    default: Any
    aliases: tuple[str, ...]
    fetch: Callable[..., Any] | None


def arg(
    doc: str, *, default: Any = REQUIRED, aliases: tuple[str, ...] = (), fetch: Callable[..., Any] | None = None
) -> Any:
    """`fetch(value, controller)` runs on the controller, and may turn a path into what the file holds."""
    return Parameter("", Any, doc, default, aliases, fetch)


# Not a real dataclass: importing and generating those is a tenth of a run on a host.
@dataclass_transform(kw_only_default=True, field_specifiers=(arg,))
class Arguments:
    def __init__(self, **values: Any) -> None:
        cls: Any = type(self)
        for name, each in parameters(cls).items():
            default = each.default.copy() if isinstance(each.default, list | dict) else each.default
            setattr(self, name, values.get(name, default))

    def check(self) -> None:
        """Raise BadArgument for what the types cannot say. Runs before anything changes, without a host."""


@cache
def parameters(cls: Any) -> dict[str, Parameter]:
    def declared(name: str) -> Parameter:
        value = getattr(cls, name, REQUIRED)
        found: Parameter = value if isinstance(value, Parameter) else arg("", default=value)
        return found

    hints = typing.get_type_hints(cls).items()
    return {
        name: declared(name)._replace(name=name, type=kind)
        for name, kind in hints
        if typing.ClassVar not in (kind, typing.get_origin(kind))
    }


def parameter_for(cls: type, name: str) -> Parameter:
    known = parameters(cls)
    found = known.get(name) or next((each for each in known.values() if name in each.aliases), None)
    if found is None:
        raise BadArgument(name, f"unknown argument '{name}'", did_you_mean(name, known, f"it takes {', '.join(known)}"))
    return found


def require(cls: type, given: typing.Collection[str]) -> None:
    for each in parameters(cls).values():
        if each.default is REQUIRED and each.name not in given:
            raise BadArgument(each.name, f"the argument '{each.name}' is required", f"add it: {each.doc}")


def build(cls: type[T], values: dict[str, Any]) -> T:
    converted = {parameter_for(cls, name).name: convert_argument(cls, name, value) for name, value in values.items()}
    require(cls, converted)
    instance = cls(**converted)
    instance.check()
    return instance


def convert_argument(cls: type, name: str, value: Any) -> Any:
    try:
        return convert(parameter_for(cls, name).type, value)
    except BadArgument as problem:
        raise BadArgument(name, f"{name}: {problem.message}", problem.fix) from None


def given(instance: Any) -> dict[str, Any]:
    """The arguments that differ from their defaults, as plain data from which `build` makes the same again."""

    def plain(value: Any) -> Any:
        if isinstance(value, Arguments):
            return given(value)
        return [plain(item) for item in value] if isinstance(value, list) else value

    values = {name: getattr(instance, name) for name in parameters(instance.__class__)}
    return {
        name: plain(value) for name, value in values.items() if value != parameters(instance.__class__)[name].default
    }


def duration_text(seconds: float) -> str:
    unit = next((unit for unit in "hm" if seconds and not seconds % _SECONDS[unit]), "s")
    return f"{seconds / _SECONDS[unit]:g}{unit}"


def argument_secrets(instance: Arguments) -> Secrets:
    """The values of `Secret` arguments, and the secrets in the others."""
    found = Secrets()
    cls: Any = type(instance)
    values = {name: value for name in parameters(cls) if (value := getattr(instance, name)) not in (None, True, False)}
    found.add_named(values)
    for name, value in values.items():
        if Secret in alternatives(parameters(cls)[name].type):
            for text in texts_in(value):
                found.add(text)
    return found


def secrets_in(instance: Arguments) -> list[str]:
    return list(argument_secrets(instance).values)


def alternatives(kind: Any) -> tuple[Any, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def expression_type(kind: Any) -> type[Expression] | None:
    """For an argument that holds one or more expressions without braces."""
    parts = (part for each in alternatives(kind) for part in (each, *typing.get_args(each)))
    return next((part for part in parts if part in (Expression, Condition)), None)


def is_arguments(kind: Any) -> bool:
    return typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Arguments)


def describe(kind: Any) -> str:
    names: list[str] = []
    for each in alternatives(kind):
        if typing.get_origin(each) is Literal:
            names += map(str, typing.get_args(each))
        elif name := _NAMES.get(dict if is_arguments(each) else typing.get_origin(each) or each):
            names.append(name)
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


class _Mismatch(Exception):
    pass


def convert(kind: Any, value: Any) -> Any:
    for each in alternatives(kind):
        try:
            return _convert_one(each, value)
        except _Mismatch:
            continue
    choices = [
        choice for each in alternatives(kind) if typing.get_origin(each) is Literal for choice in typing.get_args(each)
    ]
    if isinstance(value, dict | list | Js) or value is None:
        found = _NAMES.get(type(value), "nothing")
    else:
        found = "another type" if Secret in alternatives(kind) else f"'{value}'"
    fix = "put it in quotes" if isinstance(value, bool) and {str, Secret} & {*alternatives(kind)} else ""
    raise BadArgument("", f"expected {describe(kind)}, but found {found}", did_you_mean(value, choices, fix))


def _convert_one(kind: Any, value: Any) -> Any:
    origin = typing.get_origin(kind) or kind
    inner = typing.get_args(kind)
    text = str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else None
    word = text.strip().lower() if text is not None else ""
    if kind is Any:
        return _data(value)
    if kind in (str, Secret) and text is not None:
        return text
    if kind is bool and word in BOOLEANS:
        return BOOLEANS[word]
    if origin is Literal and word in inner:
        return word
    if kind is int and re.fullmatch(r"[-+]?\d{1,18}", word):
        return int(word)
    if kind is float and re.fullmatch(r"[-+]?\d+(?:\.\d+)?", word):
        return float(word)
    if kind is Duration and re.fullmatch(DURATION, word):
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([\d.]+) ?([a-z]*)", word))
    if kind is Mode and text and re.fullmatch(modes.PATTERN, text):
        if not isinstance(value, str) and not word.startswith("0"):
            # Ansible hands an unquoted 0644 on as 420.
            raise BadArgument("", f"{word} could be octal or decimal", f"write 0{word} if it is octal, in quotes")
        return Mode(text)
    if origin is list and value is not None and not (isinstance(value, dict) and not is_arguments(inner[0])):
        return [convert(inner[0], item) for item in (value if isinstance(value, list) else [value])]
    if origin is dict and isinstance(value, dict):
        _refuse_js_key(value)
        return {str(key): convert(inner[1], item) for key, item in value.items()}
    if is_arguments(kind) and isinstance(value, dict):
        return build(kind, value)
    if kind is object:
        return value
    if isinstance(origin, type) and type(value) is origin and origin not in (list, dict):
        return value
    raise _Mismatch


def _refuse_js_key(mapping: dict[Any, Any]) -> None:
    if JS_KEY in mapping:
        raise BadArgument(
            "", f"the harness would run the value under '{JS_KEY}' as code", "write it as `!!js` in the playbook"
        )


def _data(value: Any) -> Any:
    """Plain data, as a patch file can hold it."""
    if isinstance(value, dict):
        _refuse_js_key(value)
        return {str(key): _data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_data(item) for item in value]
    if isinstance(value, Word):
        return str(value)
    if isinstance(value, Spelled):
        return int.__int__(value) if isinstance(value, int) else float.__float__(typing.cast(float, value))
    return value
