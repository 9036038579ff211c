"""A playbook's values before they are rendered. Only text that the playbook wrote is an expression, never a result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from dshplay.errors import Position, Problem


class Omit:
    """`default(omit)`: leave this key out."""


class Undefined(Problem):
    """A name or a lookup has no value. A `default` further out may still make up for it."""


class NotKnown(Exception):
    """An expression needs the result of an action that `--check` did not run."""


class NeedsHost(Exception):
    """The controller is to render something that needs these facts or registered results."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = frozenset(names)


class Word(str):
    """An unquoted yes, no, on or off. It is a boolean when tested or printed, and its own text as a whole value."""

    MEANINGS: ClassVar[dict[str, bool]] = {
        form(word): word in ("yes", "on")
        for word in ("yes", "no", "on", "off")
        for form in (str.lower, str.title, str.upper)
    }

    def __bool__(self) -> bool:
        return self.MEANINGS[str(self)]

    def __eq__(self, other: object) -> bool:
        return str(self) == other if type(other) is str else bool(self) == as_tested(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def as_tested(value: Any) -> Any:
    """Data with each `Word` as its boolean."""
    if type(value) is dict:
        return {key: as_tested(item) for key, item in value.items()}
    if type(value) is list:
        return [as_tested(item) for item in value]
    return bool(value) if isinstance(value, Word) else value


class LazyMapping(Mapping[Any, Any]):
    """Works out only the values that are asked for, since others may be undefined or refer to this very mapping."""

    def __init__(self, keys: Iterable[Any], value_of: Callable[[Any], Any]) -> None:
        self._keys, self._value_of = dict.fromkeys(keys), value_of

    def __getitem__(self, key: Any) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return self._value_of(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class LazyList(Sequence[Any]):
    def __init__(self, length: int, value_of: Callable[[int], Any]) -> None:
        self._indexes, self._value_of = range(length), value_of

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indexes[index]
        return [*map(self._value_of, chosen)] if isinstance(chosen, range) else self._value_of(chosen)

    def __len__(self) -> int:
        return len(self._indexes)


class Expression:
    """The type of an argument that is written without braces. The module gets its text and its value."""

    def __init__(self, source: str, value: Any) -> None:
        self.source, self.value = source, value

    def __repr__(self) -> str:
        return f"{self.source}={self.value!r}"


class Condition(Expression):
    """An expression that must give true or false."""


class Expr(NamedTuple):
    """Text with Jinja in it.

    A `value` that is one `{{ }}` keeps its type, a `file` is always text, and a `condition` has no braces.
    """

    source: str
    position: Position
    kind: Literal["value", "file", "condition"] = "value"
    wrap: type[Expression] | None = None


def beside(expr: Expr) -> dict[str, str]:
    """The options with which a template's includes are looked up, so that its neighbours are found."""
    return {"beside": expr.position.file} if expr.kind == "file" else {}


class Templated(NamedTuple):
    """A list or mapping with expressions in it. Any other value is data, and needs no walk."""

    tree: list[Any] | dict[Any, Any]


def is_pending(value: Any) -> bool:
    """Whether a value still has to be rendered."""
    return isinstance(value, Expr | Templated)


def expressions_in(value: Any) -> Iterator[Expr]:
    if isinstance(value, Expr):
        yield value
    elif isinstance(value, Templated):
        for item in (*value.tree, *value.tree.values()) if isinstance(value.tree, dict) else value.tree:
            yield from expressions_in(item)
