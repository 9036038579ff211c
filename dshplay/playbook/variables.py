"""The variables of one play on one host, in Ansible's order of precedence, and which of them only the host knows."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from dshplay.errors import Position, Problem, Problems, collected, located
from dshplay.language import arguments, facts
from dshplay.language.arguments import BadArgument
from dshplay.language.expressions import Scope
from dshplay.language.values import Expr, LazyMapping, NeedsHost, Templated, Undefined
from dshplay.playbook.controller import PLACEHOLDER, LocalController
from dshplay.playbook.inventory import Host
from dshplay.playbook.reading import UNOPENED_VAULT
from dshplay.playbook.sources import Inherited, PlaySource, Setting
from dshplay.run import module
from dshplay.run.play_secrets import carried
from dshplay.secrets import Secrets, is_secret_name
from dshplay.secrets.names import named_items

OUTSIDE_TASKS = Inherited()


class Options(NamedTuple):
    """What the command line says about a run."""

    extra: dict[str, Any]
    tags: frozenset[str] = frozenset()
    skip_tags: frozenset[str] = frozenset()
    check: bool = False
    diff: bool = False
    lock: module.Lock | None = None  # None where nothing may be fetched
    start_at: str = ""
    verbosity: int = 0

    def as_variables(self) -> dict[str, Any]:
        return {
            "ansible_check_mode": self.check,
            "ansible_diff_mode": self.diff,
            "ansible_verbosity": self.verbosity,
            "ansible_run_tags": sorted(self.tags or {"all"}),
            "ansible_skip_tags": sorted(self.skip_tags),
        }

    def selects(self, tags: frozenset[str]) -> bool:
        kinds = tags | {"tagged" if tags else "untagged"}
        if kinds & self.skip_tags or ("all" in self.skip_tags and "always" not in tags):
            return False
        wanted = self.tags or {"all"}
        return bool(tags & (wanted | {"always"})) or ("never" not in tags and bool((kinds | {"all"}) & wanted))


class Guarded(NeedsHost):
    """A step may be planned only if the host gets to it, and finds that its condition holds."""


class HostState:
    """What the controller keeps of a host from play to play."""

    def __init__(self, fleet: dict[str, HostState] | None = None) -> None:
        self.fleet = {} if fleet is None else fleet
        self.registered: set[str] = set()  # the names that its tasks set
        self.results: dict[str, Any] = {}  # their values, as of the last play that it has run
        self.included: dict[str, Any] = {}
        self.is_uncertain = False  # an include that is not planned yet may define any variable
        self.has_started = False  # for --start-at-task
        self.tags: set[str] = set()
        self.questions: list[Callable[..., Any]] = []

    def question(self, answer: Callable[..., Any]) -> int:
        """Keep a function that plans with the host's values. The host asks for it by the number that this returns."""
        self.questions.append(answer)
        return len(self.questions) - 1


def setting(scope: Scope, settings: Mapping[str, Setting], name: str, kind: Any, default: Any = None) -> Any:
    """Render a keyword's value, and convert it to a type."""
    if name not in settings:
        return default
    with located(settings[name].position):
        try:
            return arguments.convert(kind, scope.render(settings[name].value))
        except BadArgument as problem:
            raise Problem(f"{name}: {problem.message}", problem.fix, rule="bad-playbook") from None


class Variables:
    """Makes the scopes in which one host's tasks are rendered. A name is `late` while only the host knows its value."""

    def __init__(
        self, play: PlaySource, host: Host, options: Options, controller: LocalController, state: HostState
    ) -> None:
        self.play, self.host, self.options, self.state = play, host, options, state
        self.controller, self.reader, self.secrets = controller, controller.reader, controller.secrets
        self.variables = {**host.variables(play.playbook.parent), **play.variables}
        self.variables |= {"playbook_dir": str(play.playbook.absolute().parent), "ansible_play_name": play.name}
        self.variables |= options.as_variables()
        self.variables["hostvars"] = LazyMapping(host.inventory.hosts or [host.name], self._variables_of)
        self._weakest = {"dsh_profile": "web", "ansible_managed": "Ansible managed"}
        self._known: dict[str, Any] = {}  # the results that the host has sent
        self._unknown = set(state.registered)
        self._facts_are_late = True
        self.needs_facts = False
        self._has_guessed = False
        self._literals: list[Any] = []

    def is_local(self) -> bool:
        kind, scope = Literal["local", "ssh"], self.scope()
        of_play = setting(scope, self.play.settings, "connection", kind)
        chosen = self.variable(scope, "ansible_connection", kind, of_play)
        return chosen == "local" if chosen else self.host.is_this_machine

    def read_vars_files(self) -> None:
        for each in self.play.vars_files:
            with located(each.position):
                self.variables |= self.controller.variables(self.scope().render(each.value))
        self.secrets.update(self.reader.secrets)  # what the vaults among those files hold

    def scope(self, context: Inherited = OUTSIDE_TASKS, turn: dict[str, Any] | None = None) -> Scope:
        strong = [self.options.extra, turn or {}, context.parameters]
        layers = [self._known, self.state.included, context.variables, context.role_variables, self.play.role_variables]
        layers += [self.variables, context.defaults, self.play.role_defaults, self._weakest]
        variables = ChainMap(*filter(None, [*strong, *layers]))
        late = self._unknown.difference(*strong)
        if self._facts_are_late:
            late |= facts.NAMES.difference(*variables.maps)
        stand_in = self._stand_in if self.reader.unchecked_vaults else None
        return Scope(variables, self.controller.lookup, self.secrets, stand_in, frozenset(late))

    def register(self, *names: str) -> None:
        self._unknown.update(names)
        self.state.registered.update(names)

    def learn(self, values: dict[str, Any], included: dict[str, Any] | None) -> None:
        """Take the host's facts and results, to go on from the point at which it asks."""
        self._known, self._unknown, self._facts_are_late = values["registered"], set(), False
        self._weakest |= {name: value for name, value in values["facts"].items() if name in facts.NAMES}
        self.secrets.update(carried(self._known))
        self.state.is_uncertain = False
        if included is not None:
            self.state.included = included

    def note_need(self, need: NeedsHost) -> None:
        """Facts never change, so a play that needs only those is planned as a whole once the host has sent them."""
        is_guard = isinstance(need, Guarded)
        self.needs_facts |= self._facts_are_late and not is_guard and need.names <= facts.NAMES

    def _variables_of(self, name: str) -> LazyMapping:
        """One host's part of `hostvars`: the inventory's variables, and what its tasks have set."""
        is_own = name == self.host.name
        host = self.host if is_own else self.host.inventory.hosts[name]
        state = self.state if is_own else self.state.fleet.get(name, HostState())
        results = self._known if is_own else state.results
        variables = ChainMap(self.options.extra, results, state.included, host.variables(self.play.playbook.parent))
        scope = Scope(variables, self.controller.lookup, self.secrets)

        def value(key: str) -> Any:
            if key in facts.NAMES and key not in variables and is_own:
                return self.scope().value(key)
            if key in state.registered and (key in self._unknown if is_own else self._facts_are_late):
                raise Guarded([key])
            if key in variables:
                self.secrets.update(carried(results))
                return scope.value(key)
            if is_own:
                raise Undefined(f"'{key}' is undefined", rule="undefined-variable")
            fix = "keep it with `set_fact` in an earlier play for that host"
            raise Problem(f"{name} has not sent its '{key}'", fix, rule="bad-template")

        names = [*variables, *state.registered, *facts.NAMES]
        return LazyMapping((each for each in names if each.isidentifier()), value)

    def _stand_in(self) -> str:
        """The value of a variable that an unopened vault may define."""
        self._has_guessed = True
        return PLACEHOLDER

    @contextmanager
    def checking(self, position: Position, problems: list[Problem]) -> Iterator[None]:
        """Note a task's problems, and blame an unopened vault for those of a task that used a stand-in."""
        self._has_guessed, before = False, len(problems)
        with collected(problems, position):
            yield
        for problem in problems[before:] if self._has_guessed else ():
            problem.rule = UNOPENED_VAULT

    def raise_masked(self, problems: list[Problem]) -> None:
        for problem in problems:
            self.controller.mask(problem)
        if problems:
            raise Problems(problems)

    def variable(self, scope: Scope, name: str, kind: Any, default: Any = None) -> Any:
        given = {name: Setting(scope.variables[name], self.play.position)} if name in scope.variables else {}
        value = setting(scope, given, name, kind, default)
        if value == "":
            raise Problem(f"{name} is empty", "give it a value, or leave it out", self.play.position, "bad-playbook")
        return value

    def title(self, scope: Scope, name: Any) -> str:
        try:
            return str(scope.render(name))
        except Undefined, NeedsHost:
            return str(getattr(name, "source", name))

    def tags(self, context: Inherited) -> frozenset[str]:
        if not context.tags:
            return frozenset()
        try:
            rendered = [arguments.convert(list[str], self.scope(context).render(each)) for each in context.tags]
        except NeedsHost:
            raise Problem("a tag cannot depend on a fact or a result", "use `when`", rule="bad-playbook") from None
        return frozenset(tag.strip() for each in rendered for text in each for tag in text.split(","))

    def secrets_given(self, sent: Any) -> Secrets:
        """The secrets to tell the host of, which are only those that it is given anyway."""
        self.secrets.settle_wordlike(_ordinary_texts([PLACEHOLDER, self.variables, self.options.extra, self._literals]))
        return self.secrets.within(sent)


def _ordinary_texts(value: Any) -> Iterator[str]:
    """What a playbook writes in the open: outside of braces, and not under a secret's name."""
    if isinstance(value, Expr):
        yield re.sub(r"\{\{.*?\}\}", " ", value.source)
    elif isinstance(value, Templated):
        yield from _ordinary_texts(value.tree)
    elif isinstance(value, dict | list):
        for name, item in named_items(value):
            if not is_secret_name(name):
                yield from _ordinary_texts(item)
    elif isinstance(value, str | int):
        yield str(value)
