"""The words of the playbook language, and those of Ansible's that it lacks."""

from typing import NamedTuple

PLAY = {
    "name": "What the play is for.",
    "hosts": "A host pattern. `localhost` needs no inventory.",
    "vars": "Variables, among them `dsh_home`, `dsh_profile`, `dsh_bin` and `dsh_accept`.",
    "vars_files": "Files of variables, which win over `vars`.",
    "tasks": "What to do, in order.",
    "roles": "Roles to run before `tasks`.",
    "pre_tasks": "Tasks to run before the roles.",
    "post_tasks": "Tasks to run last.",
    "environment": "Environment variables for every task.",
    "check_mode": "True only pretends; false runs commands even with --check.",
    "ignore_errors": "Go on if a task fails.",
    "handlers": "Tasks that run once at the end, if a task that changed something notified them.",
    "tags": "Tags for every task of the play.",
    "become": "Run as another user, through sudo.",
    "become_user": "That user; root by default.",
    "no_log": "Hide the results and diffs of every task.",
    "serial": "The sizes of the batches, as numbers or percentages.",
    "max_fail_percentage": "Stop when more than this share of a batch fails.",
    "soak": "How long a batch must stay healthy before the next starts.",
    "gather_facts": "Accepted; facts are worked out when they are used.",
    "connection": "`local` or `ssh`.",
}
IMPORT_PLAYBOOK = ("import_playbook", "name", "vars", "when", "tags")
LOOP_CONTROL = ("loop_var", "index_var", "extended", "label", "pause")
# Where `first_found` looks, by the task's module. For any other it is `files`.
FOLDERS = {"template": "templates", "include_vars": "vars"}
_WITH = "dict fileglob first_found indexed_items items lines list nested sequence subelements together"
LOOPS = ("loop", *(f"with_{lookup}" for lookup in _WITH.split()))
TASK = {
    **dict.fromkeys(LOOPS, "A loop over what the lookup of this name gives."),
    "loop_control": "`loop_var`, `index_var`, `extended`, `label` and `pause`.",
    "until": "Run the task again until this holds.",
    "retries": "How often to run it again; 3 with `until`.",
    "delay": "How long to wait before each retry; 5 seconds.",
    "environment": "Environment variables for this task.",
    "check_mode": "True only pretends; false runs a command even with --check.",
    "run_once": "Run on the batch's first host, and give all hosts its result.",
    "delegate_to": "Run on this other host. For a task that writes no file.",
    "name": "What the task is for.",
    "args": "More arguments for the module.",
    "vars": "Variables for this task.",
    "when": "A condition, or a list of them, without braces.",
    "loop": "A list; the task runs once for each `item`.",
    "tags": "Tags for -t and --skip-tags.",
    "register": "The variable that keeps the result.",
    "notify": "The handlers to run if the task changes something.",
    "changed_when": "When the task counts as changed.",
    "failed_when": "When the task counts as failed.",
    "ignore_errors": "Go on if the task fails.",
    "no_log": "Hide the task's result and diff.",
    "become": "Run as another user, through sudo.",
    "become_user": "That user; root by default.",
}
_INHERITED = ("become", "become_user", "no_log", "ignore_errors", "check_mode", "run_once", "delegate_to", "notify")
SETTINGS = (*_INHERITED, "retries", "delay")
PLAY_SETTINGS = ("hosts", "serial", "max_fail_percentage", "soak", "connection", "gather_facts")
# What a block, a role or an import hands on to its tasks.
SHARED = ("name", "vars", "when", "tags", "environment", *_INHERITED)


class Directive(NamedTuple):
    """A word that stands where a module would, but shapes the play."""

    about: str
    arguments: tuple[str, ...]  # a bare text stands for the first
    words: tuple[str, ...]  # the keywords that may go with it


_ROLE = ("name", "tasks_from", "vars_from", "defaults_from", "handlers_from", "allow_duplicates")
_INCLUDE = ("name", "args", "vars", "when", "tags", "no_log", "loop_control", *LOOPS)
DIRECTIVES = {
    "block": Directive("Tasks that share keywords, and a `rescue` and an `always`.", (), ("rescue", "always", *SHARED)),
    "import_tasks": Directive("A file of tasks, each of which gets these keywords.", ("file",), SHARED),
    "import_role": Directive("A role, each of whose tasks gets these keywords.", _ROLE, SHARED),
    "include_tasks": Directive("A file of tasks, chosen for each host and item.", ("file", "apply"), _INCLUDE),
    "include_role": Directive("A role, chosen for each host and item.", (*_ROLE, "apply"), _INCLUDE),
    "include_vars": Directive("A file of variables for the tasks that follow.", ("file", "name"), _INCLUDE),
    "meta": Directive("`flush_handlers` runs the notified handlers now.", ("action",), ("name", "when", "tags")),
}

_SUDO = "`become` is sudo without a password; allow that in sudoers"
_BACKGROUND = "let the command run to its end with a longer `timeout`, or start it as a service and use `wait_for`"
_INSTEAD = {
    **dict.fromkeys(("become_exe", "become_flags", "become_method"), _SUDO),
    **dict.fromkeys(("async", "poll"), _BACKGROUND),
    **dict.fromkeys(("fact_path", "gather_subset", "gather_timeout"), "facts are a fixed set, each found when used"),
    "action": "write the module's name as the key",
    "any_errors_fatal": "use `max_fail_percentage: 0`, with `serial` and --rollback-on-failure",
    "collections": "dshplay has no collections; write a module of your own",
    "debugger": "use `debug` and -v",
    "delegate_facts": "use `set_fact` in a play for that host",
    "diff": "use --diff, and `no_log` for a task that must show none",
    "force_handlers": "a failed play is rolled back; put what must run under `always` of a block",
    "ignore_unreachable": "the other hosts go on by themselves; leave this one out with -l",
    "local_action": "write the module as the key, with `delegate_to: localhost`",
    "module_defaults": "share the arguments with a YAML anchor and `<<`",
    "order": "list the hosts in that order under `hosts`",
    "port": "set `ansible_port` in the inventory",
    "remote_user": "set `ansible_user` in the inventory",
    "strategy": "each host goes through a play at its own pace; start a new play where all must have arrived",
    "throttle": "use `serial` or --forks",
    "timeout": "use the `timeout` argument of `command` or `shell`",
    "vars_prompt": "pass the values with -e, or read them with a lookup",
}
_MODULES = """add_host apt apt_key apt_repository assemble async_status blockinfile cron deb822_repository debconf dnf
    dnf5 dpkg_selections expect fetch find gather_facts get_url getent group group_by hostname iptables known_hosts
    mount_facts package package_facts pause ping pip raw reboot replace rpm_key script service service_facts set_stats
    setup slurp subversion systemd systemd_service sysvinit tempfile unarchive user validate_argument_spec
    wait_for_connection yum yum_repository authorized_key synchronize sysctl mount npm ufw ini_file archive"""
_MODULE_INSTEAD = {
    **dict.fromkeys(("service", "systemd", "systemd_service"), "for a harness use `dsh_service`; else `command`"),
    **dict.fromkeys(("setup", "gather_facts"), "facts are found when they are used, so no task is needed"),
    "expect": "use `responses` of `command`",
    "pause": "use `wait_for` with only a `timeout`",
    "reboot": "use `dsh_power`, which waits for the agents",
}


def lacking(word: str) -> str | None:
    """What to do instead, if this is a keyword of Ansible's that dshplay does not have."""
    return "use `loop`" if word.startswith("with_") and word not in LOOPS else _INSTEAD.get(word)


def lacking_module(name: str) -> str | None:
    """What to do instead, if this is a module of Ansible's or of a collection."""
    if name not in _MODULES.split() and name.count(".") < 2:
        return None
    return _MODULE_INSTEAD.get(name, "run this task with Ansible first, use `command`, or write a module of your own")
