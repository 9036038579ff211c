"""The words of the playbook language, and those of Ansible's that it lacks."""

PLAY = {
    "name": "What the play is for.",
    "hosts": "A host pattern. `localhost` needs no inventory.",
    "vars": "Variables, among them `dsh_home`, `dsh_profile`, `dsh_bin` and `dsh_accept`.",
    "vars_files": "Files of variables, which win over `vars`.",
    "tasks": "What to do, in order.",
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
TASK = {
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
IMPORT = ("name", "vars", "when", "tags", "become", "become_user", "no_log", "ignore_errors")

_INSTEAD = {
    "block": "move the tasks to a file, and use `import_tasks`",
    "rescue": "a failed play is rolled back by itself",
    "environment": "use `env` of `command` or `dsh_service`",
    "include_tasks": "use `import_tasks`",
    "include_vars": "use `vars_files`",
    "roles": "use `import_tasks`",
    "pre_tasks": "put them first under `tasks`",
    "post_tasks": "put them last under `tasks`",
    "set_fact": "use `vars`",
    "shell": "use `command` with `argv: [sh, -c, ...]`",
    "listen": "notify the handler by its name",
    "remote_user": "set `ansible_user` in the inventory",
    "timeout": "use `timeout` of `command`",
    "any_errors_fatal": "a failed host already stops later batches",
}
_LACKING = """action always async become_exe become_flags become_method check_mode collections debugger delay
    delegate_facts delegate_to diff fact_path force_handlers gather_subset gather_timeout ignore_unreachable
    import_role include_role local_action loop_control meta module_defaults order poll port retries run_once
    strategy throttle until vars_prompt"""


def lacking(word: str) -> str | None:
    """What to do instead, if this is a word of Ansible's that dshplay does not have."""
    if word.startswith("with_"):
        return "use `loop`"
    return _INSTEAD.get(word) or ("remove it" if word in _LACKING.split() else None)
