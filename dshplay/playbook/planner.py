"""Turns one play into the plan for one host, rendering and checking all that does not need that host."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dshplay.errors import Problem, collected, did_you_mean, located
from dshplay.harness.layout import check_profile_name
from dshplay.harness.rulebook import RULES
from dshplay.language import arguments, facts, loops
from dshplay.language.arguments import BadArgument
from dshplay.language.expressions import Scope, compiled
from dshplay.language.plan import Call, Claim, Plan, Task
from dshplay.language.values import Expr, Templated, Undefined, expressions_in, is_pending
from dshplay.playbook.controller import PLACEHOLDER, LocalController
from dshplay.playbook.inventory import Host
from dshplay.playbook.loader import PlaySource, Setting, TaskSource
from dshplay.playbook.reading import UNOPENED_VAULT
from dshplay.run import module
from dshplay.secrets import Secrets, is_secret_name
from dshplay.secrets.names import named_items


class Options(NamedTuple):
    extra: dict[str, Any]
    tags: frozenset[str] = frozenset()
    skip_tags: frozenset[str] = frozenset()
    check: bool = False
    diff: bool = False
    lock: module.Lock | None = None  # None where nothing may be fetched

    def selects(self, tags: frozenset[str]) -> bool:
        if tags & self.skip_tags:
            return False
        everything = not self.tags or "all" in self.tags
        return bool(tags & (self.tags | {"always"})) or (everything and "never" not in tags)


def setting(scope: Scope, settings: Mapping[str, Setting], name: str, kind: Any, default: Any = None) -> Any:
    if name not in settings:
        return default
    with located(settings[name].position):
        try:
            return arguments.convert(kind, scope.render(settings[name].value))
        except BadArgument as problem:
            raise Problem(f"{name}: {problem.message}", problem.fix, rule="bad-playbook") from None


class Planner:
    """`registered` names what earlier plays will have registered on this host, and grows with this one."""

    def __init__(
        self, play: PlaySource, host: Host, options: Options, controller: LocalController, registered: set[str]
    ) -> None:
        self.play, self.host, self.options, self.registered = play, host, options, registered
        self.controller, self.reader, self.secrets = controller, controller.reader, controller.secrets
        self.learned_late = False  # that a variable is a secret, from the argument that it was given to
        self._has_guessed = False
        self.claims: list[Claim] = []
        self.variables = {"dsh_profile": "web", **host.variables(play.playbook.parent), **play.variables}
        self.variables |= {"playbook_dir": str(play.playbook.absolute().parent), "ansible_check_mode": options.check}
        for each in play.vars_files:
            with located(each.position):
                self.variables |= self.reader.variables(play.playbook.parent / str(self._scope().render(each.value)))
        self.secrets.update(self.reader.secrets)  # what the vaults among those files hold

    def _scope(self, *layers: dict[str, Any]) -> Scope:
        variables = ChainMap(self.options.extra, *layers, self.variables)
        stand_in = self._stand_in if self.reader.unchecked_vaults else None
        return Scope(variables, self.controller.lookup, self.secrets, stand_in)

    def _stand_in(self) -> str:
        """The value of a variable that an unopened vault may define."""
        self._has_guessed = True
        return PLACEHOLDER

    @contextmanager
    def _checking(self, source: TaskSource, problems: list[Problem]) -> Iterator[None]:
        """Note a task's problems, and blame an unopened vault for those of a task that used a stand-in."""
        self._has_guessed, before = False, len(problems)
        with collected(problems, source.position):
            yield
        for problem in problems[before:] if self._has_guessed else ():
            problem.rule = UNOPENED_VAULT

    def _late(self, scope: Scope) -> frozenset[str]:
        """The names whose values only the host has."""
        unset = {name for name in facts.NAMES if name not in scope.variables}
        return frozenset(unset | (self.registered - self.options.extra.keys()))

    def _variable(self, name: str, kind: Any, default: Any = None) -> Any:
        scope = self._scope()
        given = {name: Setting(scope.variables[name], self.play.position)} if name in scope.variables else {}
        value = setting(scope, given, name, kind, default)
        if value == "":
            raise Problem(f"{name} is empty", "give it a value, or leave it out", self.play.position, "bad-playbook")
        return value

    def _become_user(self, scope: Scope, settings: Mapping[str, Setting]) -> str | None:
        if not self._variable("ansible_become", bool, setting(scope, settings, "become", bool, False)):
            return None
        user: str = self._variable("ansible_become_user", str, setting(scope, settings, "become_user", str, "root"))
        return user

    def is_local(self) -> bool:
        kind = Literal["local", "ssh"]
        chosen = self._variable(
            "ansible_connection", kind, setting(self._scope(), self.play.settings, "connection", kind)
        )
        return chosen == "local" if chosen else self.host.is_this_machine

    def connection(self) -> dict[str, Any]:
        names = ("host", "user", "port", "ssh_private_key_file")
        return {name: self._variable(f"ansible_{name}", int | None if name == "port" else str | None) for name in names}

    def plan(self, problems: list[Problem]) -> Plan:
        play, scope = self.play, self._scope()
        self.user = self._become_user(scope, play.settings)
        home, dsh_bin = (self._host_path(name) for name in ("dsh_home", "dsh_bin"))
        profile, accepted = self._variable("dsh_profile", str), self._variable("dsh_accept", list[str], [])
        check_profile_name(profile)
        for rule in set(accepted) - RULES.keys():
            raise Problem(
                f"dsh_accept: there is no rule '{rule}'", did_you_mean(rule, RULES), play.position, "bad-playbook"
            )
        self.is_offline = self._variable("dsh_offline", bool, False) and not self.reader.offline
        tasks, handlers = [], []
        for source in play.tasks:
            with self._checking(source, problems):
                if self.options.selects(source.context.tags):
                    tasks.append(self._task(source))
                else:
                    self._claim_unselected(source)
            if source.register and self.options.selects(source.context.tags):
                self.registered.add(source.register)
        for source in play.handlers:
            with self._checking(source, problems):
                handlers.append(self._task(source))
            self.registered.update(filter(None, [source.register]))
        self._check_notified(problems)
        title = self._title(scope, play.name)
        secrets = self._secrets_given([tasks, handlers, self.controller.for_host])
        directory = str(play.playbook.absolute().parent) if self.is_local() else None
        return Plan(
            self.secrets.redact(title),
            play.playbook.name,
            directory,
            home,
            profile,
            dsh_bin,
            frozenset(accepted),
            tasks,
            handlers,
            tuple(self.claims),
            self.controller.for_host,
            frozenset(secrets.values),
            self.options.check,
            self.options.diff,
            {},
            self._variable("ansible_python_interpreter", str),
            self.user,
            frozenset(secrets.certain),
        )

    def _secrets_given(self, sent: Any) -> Secrets:
        """The secrets to tell the host of, which are only those that it is given anyway."""
        literals = [self.variables, self.options.extra]
        for source in (*self.play.tasks, *self.play.handlers):
            literals += [{"args": source.args, "loop": source.loop and source.loop.value}, source.context.variables]
        self.secrets.settle_wordlike(_ordinary_texts([PLACEHOLDER, literals]))
        return self.secrets.within(sent)

    def _host_path(self, name: str) -> str | None:
        path: str | None = self._variable(name, str)
        # A path typed on the command line starts where it was typed.
        typed_here = path and name in self.options.extra and self.is_local()
        return str(Path(path).expanduser().absolute()) if path and typed_here and not path.startswith("~") else path

    def _title(self, scope: Scope, name: Any) -> str:
        try:
            return str(name.source if isinstance(name, Expr) and "item" in scope.names(name) else scope.render(name))
        except Undefined:
            if scope.names(name) & self._late(scope):
                return str(name.source)
            raise

    def _check_notified(self, problems: list[Problem]) -> None:
        scope = self._scope()
        names = [self._title(scope, each.name) for each in self.play.handlers if each.name is not None]
        for source in (*self.play.tasks, *self.play.handlers):
            for each in source.notify:
                with collected(problems, each.position):
                    name = str(self._scope(source.context.variables).render(each.value))
                    if name not in names:
                        fix = did_you_mean(name, names, "add it under `handlers`")
                        raise Problem(f"there is no handler named '{name}'", fix, rule="bad-playbook")

    def _claim_unselected(self, source: TaskSource) -> None:
        """`exclusive` must not remove what only a tag has left out of this run."""
        if self._is_opaque(source) or not (identity := module.load(source.module).identity):
            return
        args = (
            source.args
            if isinstance(source.args, Expr)
            else {key: source.args[key] for key in identity if key in source.args}
        )
        try:
            outer = self._scope(source.context.variables)
            for item in outer.render(source.loop.value) if source.loop else [None]:
                scope = self._scope({"item": item}, source.context.variables)
                self._claim(source, scope.render(args) if isinstance(args, Expr) else scope.render_all(args))
        except Problem:
            self._claim_unknown(source)

    def _claim(self, source: TaskSource, args: dict[str, Any]) -> None:
        cls = module.load(source.module)
        given = {key: args[key] for key in cls.identity if key in args}
        if any(map(is_pending, given.values())):
            self._claim_unknown(source)
        elif cls.identity:
            task = {key: arguments.convert_argument(cls, key, value) for key, value in given.items()}
            self.claims += module.claims_of(source.module, task)

    def _claim_unknown(self, source: TaskSource) -> None:
        """Keep the kinds of what a task manages, where only the host can tell the names."""
        cls = module.load(source.module)
        claims = module.claims_of(source.module, dict.fromkeys(cls.identity, "?"))
        self.claims += [Claim(claim.kind, None) for claim in claims]

    def _is_opaque(self, source: TaskSource) -> bool:
        return self.reader.offline and source.module.source is not None

    def _task(self, source: TaskSource) -> Task:
        context = source.context
        scope = self._scope(context.variables)
        late, host_loop = self._late(scope), None
        if self._is_opaque(source):
            calls = [Call({}, [], {}, skipped=True)]
        elif source.loop is None:
            calls = [self._call(source, {}, late)]
        elif loops.is_ruled_out(scope, context.when, late):
            calls = [Call({}, [], {}, skipped=True)]
        elif scope.names(source.loop.value, late) & late:
            host_loop = source.loop.value
            calls = [self._call(source, {}, late | {"item"}, host_loop)]
        else:
            items = loops.items(scope, source.loop.value, source.loop.position)
            calls = [self._call(source, {"item": item}, late) for item in items]
        user = self._become_user(scope, context.settings)
        if self.user and not user:
            raise Problem(
                "a task cannot leave its play's `become`", "move it to a play of its own", rule="bad-playbook"
            )
        return Task(
            self._title(scope, source.name) if source.name is not None else self._default_title(source, calls),
            source.module,
            source.position,
            source.argument_positions,
            calls,
            source.loop is not None,
            host_loop,
            source.register,
            [str(scope.render(each.value)) for each in source.notify],
            source.changed_when,
            source.failed_when,
            setting(scope, context.settings, "ignore_errors", bool, False),
            setting(scope, context.settings, "no_log", bool, False),
            user if user != self.user else None,
        )

    def _default_title(self, source: TaskSource, calls: list[Call]) -> str:
        if len(calls) != 1 or calls[0].skipped or source.loop or "no_log" in source.context.settings:
            return source.module.name
        subjects = (calls[0].args.get(key) for key in ("id", "name", "dest", "path"))
        return f"{source.module.name} {next((each for each in subjects if isinstance(each, str)), '')}".strip()

    def _call(self, source: TaskSource, item: dict[str, Any], late: frozenset[str], host_loop: Any = None) -> Call:
        scope = self._scope(item, source.context.variables)

        def is_late(value: Any) -> bool:
            return is_pending(value) and bool(scope.names(value, late) & late)

        when = []
        for condition in source.context.when:
            if isinstance(condition, Expr) and is_late(condition):
                when.append(condition)
            elif not scope.holds(condition):
                return Call({}, [], item, skipped=True)
        cls = module.load(source.module)
        given = scope.render(source.args) if isinstance(source.args, Expr) else source.args
        if not isinstance(given, dict):
            raise Problem("the arguments must be a mapping", "check what the expression gives", rule="bad-argument")
        args: dict[str, Any] = {}
        try:
            for name, value in given.items():
                parameter = arguments.parameter_for(cls, name)
                with located(source.argument_positions.get(name)):
                    args |= self._argument(scope, parameter, value, is_late)
            if not any(map(is_pending, args.values())):
                instance = arguments.build(cls, args)
                if self.options.lock and (changes := instance.pinned(self.options.lock)):
                    args |= changes
                    instance = arguments.build(cls, args)
                if self.is_offline and (changes := instance.without_network(self.controller)):
                    args = {
                        name: value
                        for name, value in (args | changes).items()
                        if name not in changes or value is not None
                    }
                    instance = arguments.build(cls, args)
                found = arguments.argument_secrets(instance)
                if found.values - self.secrets.values and any(map(is_pending, given.values())):
                    self.learned_late = True
                self.secrets.update(found)
        except BadArgument as problem:
            problem.position = problem.position or source.argument_positions.get(problem.argument)
            raise
        self._claim(source, args)
        own = late | {source.register} if source.register else late
        pending = [(each, late) for each in (*when, *args.values(), host_loop)]
        pending += [(each, own) for each in (*source.changed_when, *source.failed_when)]
        variables = dict(item)
        for value, names in pending:
            if is_pending(value):
                variables |= self._for_host(scope, value, names)
        return Call(args, when, variables)

    def _argument(self, scope: Scope, parameter: arguments.Parameter, value: Any, is_late: Any) -> dict[str, Any]:
        if is_late(value):
            if parameter.fetch:
                fix = "this file is read before the play starts"
                raise Problem(
                    f"{parameter.name} cannot depend on a fact or a registered result", fix, rule="bad-argument"
                )
            return {parameter.name: value}
        rendered = scope.render_all({parameter.name: value})
        if parameter.fetch and isinstance(rendered.get(parameter.name), str):
            fetched = parameter.fetch(rendered[parameter.name], self.controller)
            return {parameter.name: fetched if is_late(fetched) else scope.render(fetched)}
        return rendered

    def _for_host(self, scope: Scope, value: Any, late: frozenset[str]) -> dict[str, Any]:
        """The variables that the host needs to finish `value`. Its lookups are answered here."""
        variables: dict[str, Any] = {}
        unfinished = [value]
        needed = scope.names(value, late) - late
        # What a finished value was made from stays here: it may hold other hosts' secrets.
        finished = frozenset(name for name in needed if not scope.names(scope.variables.get(name), late) & late)
        for name in (scope.names(value, late | finished) - late) & scope.variables.keys():
            definition = scope.variables[name]
            if name not in finished:
                variables[name] = definition
                unfinished.append(definition)
            else:
                with suppress(Undefined):
                    variables[name] = scope.value(name)
        scope = Scope(ChainMap(variables, dict(scope.variables)), self.controller.lookup_for_host, self.secrets)
        for top in (expr for each in unfinished for expr in expressions_in(each)):
            if not compiled(top).includes:
                compiled(top).check_names(top, scope, late)
            for expr in scope.reach(top):
                for call, names in compiled(expr).lookup_calls():
                    if names & late or any(scope.names(scope.variables.get(name), late) & late for name in names):
                        fix = "lookups run on the controller, before the play starts"
                        raise Problem(
                            "a lookup cannot depend on a fact or a registered result",
                            fix,
                            expr.position,
                            "bad-template",
                        )
                    with located(expr.position):
                        compiled(expr).evaluate_part(call, expr, scope)
        return variables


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
