"""Plans one task for one host, rendering and checking all that does not need that host."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.layout import check_profile_name
from dshplay.harness.rulebook import RULES
from dshplay.language import arguments, loops
from dshplay.language.arguments import BadArgument, Duration
from dshplay.language.expressions import Scope
from dshplay.language.plan import Call, Claim, Flush, Home, InOtherHome, Loop, ModuleRef, Retry, Task
from dshplay.language.values import NeedsHost, Templated, expressions_in, is_pending
from dshplay.playbook.call_planner import is_late, rendered_arguments, with_variables
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import Host
from dshplay.playbook.sources import Directive, HandlerSource, PlaySource, Setting, TaskSource
from dshplay.playbook.variables import Guarded, HostState, Options, Variables, setting
from dshplay.run import module

_HOME_NAMES = frozenset({"dsh_home", "dsh_profile", "dsh_bin", "dsh_accept"})
_DELEGABLE = ("command", "shell", "uri", "wait_for", "stat")
_SAME_ANYWHERE = ("assert", "debug", "fail", "set_fact")
# What a condition that is false would have spared the task.
_SPARED = ("undefined-variable", "unreadable-file", "bad-template")


class Delegation(NamedTuple):
    """One call for the controller to run on another host."""

    host: str
    task: Task
    secrets: frozenset[str]
    certain_secrets: frozenset[str]


class TaskPlanner(Variables):
    """Turns a task's source into its calls, and notes what they claim and notify."""

    def __init__(
        self, play: PlaySource, host: Host, options: Options, controller: LocalController, state: HostState
    ) -> None:
        super().__init__(play, host, options, controller, state)
        self.learned_late = False  # an argument's type has shown that a variable is a secret
        self.claims: dict[Home, list[Claim]] = {}
        self.notified: dict[str, Position] = {}
        self.home = Home(None, "web", None, frozenset())
        self.user: str | None = None
        self.is_offline = False
        # Where the walk through the play's steps is.
        self.unplanned_handlers = list(play.handlers)
        self.planned_handlers: list[HandlerSource] = []
        self.flushes: list[tuple[Flush, dict[str, Any]]] = []  # each with the variables that were included by then
        self.handler_names: set[str] = set()
        self.roles_run: set[str | None] = set()
        self.in_handler = self.may_not_run = False
        self.depth = self.count = 0

    def become_user(self, scope: Scope, settings: Mapping[str, Setting]) -> str | None:
        if not self.variable(scope, "ansible_become", bool, setting(scope, settings, "become", bool, False)):
            return None
        user: str = self.variable(
            scope, "ansible_become_user", str, setting(scope, settings, "become_user", str, "root")
        )
        return user

    def home_in(self, scope: Scope) -> Home:
        profile, accepted = self.variable(scope, "dsh_profile", str), self.variable(scope, "dsh_accept", list[str], [])
        check_profile_name(profile)
        for rule in set(accepted) - RULES.keys():
            message = f"dsh_accept: there is no rule '{rule}'"
            raise Problem(message, did_you_mean(rule, RULES), self.play.position, "bad-playbook")
        return Home(self._host_path(scope, "dsh_home"), profile, self._host_path(scope, "dsh_bin"), frozenset(accepted))

    def _host_path(self, scope: Scope, name: str) -> str | None:
        if name in scope.late and name in self.state.registered:
            raise NeedsHost([name])
        path: str | None = self.variable(scope, name, str)
        # A path typed on the command line starts where it was typed.
        typed_here = path and name in self.options.extra and self.is_local()
        return str(Path(path).expanduser().absolute()) if path and typed_here and not path.startswith("~") else path

    def _home_of(self, source: TaskSource | Directive, scope: Scope) -> Home:
        context = source.context
        layers = (context.variables, context.parameters, context.role_variables, context.defaults, self.state.included)
        if all(_HOME_NAMES.isdisjoint(each) for each in (*layers, self.state.registered)) and not context.parameters:
            return self.home
        return self.home_in(scope)

    def claim_unplanned(self, source: TaskSource | Directive) -> None:
        """`exclusive` must not remove what a tag has left out of this run, or what is planned only later."""
        if isinstance(source, Directive):
            if source.word in ("include_tasks", "include_role"):
                for name in module.built_in_names():
                    self._claim_unknown(ModuleRef(name), self.home)
            return
        if self._is_unread_module(source) or not (identity := module.load(source.module).identity):
            return
        args = source.args
        wanted = Templated({key: args[key] for key in identity if key in args}) if isinstance(args, dict) else args
        with suppress(Problem, NeedsHost):
            if not self.state.is_uncertain:
                for _, scope in self.turns(source):
                    self._claim(source, scope.render(wanted), self._home_of(source, scope))
                return
        self._claim_unknown(source.module, self.home)

    def _claim(self, source: TaskSource, args: dict[str, Any], home: Home) -> None:
        cls = module.load(source.module)
        given = {key: args[key] for key in cls.identity if key in args}
        if any(map(is_pending, given.values())):
            self._claim_unknown(source.module, home)
        elif cls.identity:
            task = {key: arguments.convert_argument(cls, key, value) for key, value in given.items()}
            self.claims.setdefault(home, []).extend(module.claims_of(source.module, task))

    def _claim_unknown(self, ref: ModuleRef, home: Home) -> None:
        """Keep the kinds of what a task manages, where only the host can tell the names."""
        identity = module.load(ref).identity
        claims = module.claims_of(ref, dict.fromkeys(identity, "?")) if identity else []
        self.claims.setdefault(home, []).extend(Claim(claim.kind, None) for claim in claims)

    def _is_unread_module(self, source: TaskSource) -> bool:
        """`validate` and `render` do not load a user's module, since that would run its code."""
        return self.reader.offline and source.module.source is not None

    def turns(self, source: TaskSource | Directive) -> Iterator[tuple[dict[str, Any], Scope]]:
        """The variables of each turn of a step's loop, with their scope. A step without a loop has one turn."""
        for turn in loops.turns(self.scope(source.context), source.loop) if source.loop else [{}]:
            yield turn, self.scope(source.context, turn)

    def fact_names(self, source: TaskSource) -> list[str]:
        """The variables that a `set_fact` sets. If only the host can tell one, any variable may be set from here on."""
        names = source.facts()
        if any(map(is_pending, names)) and not self.state.is_uncertain:
            try:
                return [str(scope.render(name)) for _, scope in self.turns(source) for name in names]
            except Problem, NeedsHost:
                self.state.is_uncertain = True
        return [str(name) for name in names if not is_pending(name)]

    def task(self, source: TaskSource) -> Task | InOtherHome:
        context, loop = source.context, source.loop
        self._literals += [{"args": source.args, "loop": loop and loop.items}, context.variables, context.defaults]
        scope = self.scope(context)
        home = self._home_of(source, scope)
        try:
            calls, loop = self._calls(source, scope, home)
        except Problem as problem:
            guards = {name for each in context.when for name in scope.names(each, scope.late)} & scope.late
            may_be_passed_over = self.may_not_run and self._facts_are_late and not self.in_handler
            if problem.rule in _SPARED and (guards or may_be_passed_over):
                raise Guarded(guards) from None
            raise
        user = self.become_user(scope, context.settings)
        if self.user and not user:
            message = "a task cannot leave its play's `become`"
            raise Problem(message, "move it to a play of its own", rule="bad-playbook")
        task = Task(
            self.title(scope, source.name) if source.name is not None else self._default_title(source, calls),
            source.module,
            source.position,
            source.argument_positions,
            calls,
            loop,
            source.register,
            source.changed_when,
            source.failed_when,
            setting(scope, context.settings, "ignore_errors", bool, False),
            setting(scope, context.settings, "no_log", bool, False),
            user if user != self.user else None,
            self._retry(source, scope),
            setting(scope, context.settings, "check_mode", bool),
            setting(scope, context.settings, "run_once", bool, False),
        )
        if task.check_mode is False and self.options.check and not self._writes_no_file(source):
            message = "--check writes no file, so `check_mode: false` is only for tasks such as `command`"
            raise Problem(message, "leave it out here", rule="bad-playbook")
        if "delegate_to" in context.settings and source.module.name not in _SAME_ANYWHERE:
            return self._delegated(source, task._replace(become_user=user))
        if home == self.home:
            return task
        if task.run_once:
            raise Problem("`run_once` cannot go with a task's own `dsh_home`", "use `when`", rule="bad-playbook")
        return InOtherHome(home, task.become_user, [task._replace(become_user=None)], self.claims.setdefault(home, []))

    def _writes_no_file(self, source: TaskSource) -> bool:
        return source.module.name in (*_DELEGABLE, *_SAME_ANYWHERE)

    def _retry(self, source: TaskSource, scope: Scope) -> Retry | None:
        settings = source.context.settings
        if not (source.until or "retries" in settings):
            return None
        return Retry(
            source.until, setting(scope, settings, "retries", int, 3), setting(scope, settings, "delay", Duration, 5)
        )

    def _delegated(self, source: TaskSource, task: Task) -> Task:
        if not self._writes_no_file(source):
            message = f"`delegate_to` is only for {', '.join(_DELEGABLE)}, since a play undoes files on one host"
            raise Problem(message, "move this task to a play for that host", rule="bad-playbook")
        calls = []
        for call in task.calls:
            if not call.skipped:
                scope = self.scope(source.context, call.variables)
                host_finds_items = task.loop and task.loop.items is not None
                if host_finds_items or any(map(is_pending, [*call.args.values(), *call.environment])):
                    raise Guarded(scope.late)
                name = setting(scope, source.context.settings, "delegate_to", str)
                alone = task.alone(Call(call.args, [], {}, environment=call.environment))
                alone = alone._replace(become_user=task.become_user)
                secrets = self.secrets_given(alone)
                delegation = Delegation(name, alone, frozenset(secrets.values), frozenset(secrets.certain))
                call = call._replace(delegation=self.state.question(partial(self.delegate, delegation)))
            calls.append(call)
        return task._replace(calls=calls, become_user=None)

    def delegate(self, delegation: Delegation, values: dict[str, Any]) -> Any:
        """Plan a call for the host that it is delegated to. That takes a whole `Planner`."""
        raise NotImplementedError

    def _default_title(self, source: TaskSource, calls: list[Call]) -> str:
        if len(calls) != 1 or calls[0].skipped or source.loop or "no_log" in source.context.settings:
            return source.module.name
        subjects = (calls[0].args.get(key) for key in ("id", "name", "dest", "path"))
        return f"{source.module.name} {next((each for each in subjects if isinstance(each, str)), '')}".strip()

    def _calls(self, source: TaskSource, scope: Scope, home: Home) -> tuple[list[Call], Loop | None]:
        """Also returns the loop, which keeps its items only if the host has to find them."""
        loop, skipped = source.loop, [Call({}, [], {}, skipped=True)]
        if self._is_unread_module(source):
            return skipped, None
        if loop is None:
            return [self._call(source, scope, {}, home)], None
        is_ruled_out = loops.is_ruled_out(scope, source.context.when, scope.late | loop.names)
        if is_late(scope, loop.items) and not is_ruled_out:
            from dshplay.language.lookups import PURE  # start-up cost

            if loop.lookup and loop.lookup not in PURE:
                raise NeedsHost(scope.names(loop.items) & scope.late)
            scope.late |= loop.names | self._set_in_loop(source)
            return [self._call(source, scope, {}, home, loop.items)], loop
        try:
            # With a false condition, a lookup must not run and the list may be undefined.
            if is_ruled_out and (self._looks_up(scope, loop.items) or loop.lookup == "lines"):
                return skipped, None
            turns = loops.turns(scope, loop)
        except Problem, NeedsHost:
            if is_ruled_out:
                return skipped, None
            raise
        calls: list[Call] = []
        for turn in turns:
            scope = self.scope(source.context, turn)
            scope.late |= self._set_in_loop(source) if calls else frozenset()
            calls.append(self._call(source, scope, turn, home))
        return calls, loop._replace(items=None)

    def _set_in_loop(self, source: TaskSource) -> frozenset[str]:
        """The variables that one turn of a loop sets for the next."""
        return frozenset(name for name in (*source.facts(), source.register) if isinstance(name, str))

    def _looks_up(self, scope: Scope, value: Any) -> bool:
        return any(expressions_in(value)) and not scope.names(value).isdisjoint(("lookup", "query", "q"))

    def _call(self, source: TaskSource, scope: Scope, turn: dict[str, Any], home: Home, host_loop: Any = None) -> Call:
        context, when = source.context, list[Any]()
        for condition in context.when:
            if is_late(scope, condition):
                when.append(condition)
            elif not scope.holds(condition):
                return Call({}, [], turn, skipped=True)
        self.controller.guards = frozenset(name for each in when for name in scope.names(each) & scope.late)
        try:
            args = self._arguments(source, scope)
            self._claim(source, args, home)
            environment = [each if is_late(scope, each) else scope.render(each) for each in context.environment]
            call = Call(args, when, dict(turn), environment=tuple(environment), notify=self._notify(source, scope))
            label = source.loop and source.loop.label
            call = with_variables(call, scope, [*when, *args.values(), *environment, host_loop, label], self.controller)
            scope.late |= {*filter(None, [source.register])}
            return with_variables(
                call, scope, [*source.changed_when, *source.failed_when, *source.until], self.controller
            )
        finally:
            self.controller.guards = frozenset()

    def _notify(self, source: TaskSource, scope: Scope) -> tuple[str, ...]:
        names = setting(scope, source.context.settings, "notify", list[str] | None) or []
        for name in names:
            self.notified.setdefault(name, source.context.settings["notify"].position)
        return tuple(names)

    def _arguments(self, source: TaskSource, scope: Scope) -> dict[str, Any]:
        cls = module.load(source.module)
        try:
            args = rendered_arguments(scope, cls, source.args, source.argument_positions, self.controller)
            if any(map(is_pending, args.values())):
                return args
            instance = arguments.build(cls, args)
            if self.options.lock and (changes := instance.pinned(self.options.lock)):
                args |= changes
                instance = arguments.build(cls, args)
            if self.is_offline and (changes := instance.without_network(self.controller)):
                args = {
                    key: value for key, value in (args | changes).items() if key not in changes or value is not None
                }
                instance = arguments.build(cls, args)
        except BadArgument as problem:
            problem.position = problem.position or source.argument_positions.get(problem.argument)
            raise
        found = arguments.argument_secrets(instance)
        is_literal = isinstance(source.args, dict) and not any(map(is_pending, source.args.values()))
        self.learned_late |= bool(found.values - self.secrets.values) and not is_literal
        self.secrets.update(found)
        return args
