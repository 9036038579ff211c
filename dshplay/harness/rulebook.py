"""Every rule that `validate` knows. An error: the harness will not boot, or will not do what the file says."""

from typing import Literal, NamedTuple

from dshplay.errors import Problem

Severity = Literal["error", "warning"]


class Rule(NamedTuple):
    severity: Severity
    about: str


def _rules(severity: Severity, about: dict[str, str]) -> dict[str, Rule]:
    return {name: Rule(severity, text) for name, text in about.items()}


RULES = _rules(
    "error",
    {
        "unreadable-file": "A file cannot be read.",
        "too-large": "A file is over 4 MiB, nests more than 100 deep, or expands to more than 200,000 values.",
        "encoding": "A file is not UTF-8, or has a byte-order mark past its start. The harness refuses or garbles it.",
        "yaml-syntax": "A file is not valid YAML.",
        "rows-after-empty-list": "Rows were added below the stock `[]`, which has already closed the list.",
        "empty-file": "A patch file is empty or all comment. It needs at least `[]`.",
        "several-documents": "A second `---` starts another document.",
        "duplicate-key": "A mapping has one key twice.",
        "tab-indent": "A tab is used for indentation.",
        "unquoted-at": "A value that starts with `@` is not quoted.",
        "bad-escape": "A backslash in double quotes, as in a Windows path, is read as an escape.",
        "unknown-tag": "A tag other than `!!js` and YAML's plain types.",
        "not-a-list": "A patch file is not a list.",
        "not-a-patch": "An item of a patch file is not a mapping.",
        "bad-insert": "`insert` is not a list of rows that each have a `name`.",
        "misparsed-js": "YAML reads an unquoted `!!js` expression, or `{{ }}`, as something else.",
        "string-disabled": "`disabled: no` is text, and any text switches the row off.",
        "merge-key": "The harness does not merge `<<`; it is an ordinary key.",
        "unknown-key": "A row has a key that the harness ignores, such as `remove`.",
        "ignored-key": "Keys beside `insert` are ignored.",
        "missing-id": "A patch has neither `id` nor `insert`, so it is skipped.",
        "duplicate-id": "Two rows have one id. 0.1.5 does not boot; on 0.2.1 the last silently displaces the first.",
        "unknown-id": "A patch names a row that does not exist at that point, so it is skipped.",
        "name-mismatch": "`name` in a patch is a guard, never a rename. On a mismatch the whole patch is skipped.",
        "not-a-group": "Rows are inserted into a row that is not a group.",
        "replaced-row": "A patch names a row that went away when its group's `config` was replaced.",
        "preset-row": "A patch changes a switched-off top-level row, while agents use the copy in their preset.",
        "overridden": "A task sets a key in the profile that the home's patch file sets too, and the home wins.",
        "bad-manifest": "A `package.json` is not valid JSON, or a field has the wrong shape.",
        "manifest-bom": "A `package.json` starts with a byte-order mark.",
        "missing-bundle": "A listed bundle is not installed.",
        "duplicate-bundle": "A bundle is listed twice, which doubles its rows.",
        "not-a-bundle": "A listed package declares no `dsh.bundle.patch`.",
        "bundle-patch-missing": "A bundle lacks its patch file, or would be published without it.",
        "missing-package": "An enabled row names a package or file that is not there.",
        "incompatible-version": "A package's `engines.dsh` or peer ranges exclude this harness.",
        "env-name": "`.env` sets a name that only the launcher may set, which stops the boot.",
        "bad-credentials": "`.credentials.yaml` does not have the layout that the harness reads.",
        "credentials-mode": "`.credentials.yaml` can be read by others, which stops the boot.",
        "plugin-conflict": "Two plugins, or a plugin and dshplay, would fight over the process or a session.",
        "damaged-state": "One of dshplay's own files cannot be read.",
        "boot-failed": "The trial boot did not come up.",
        "bundle-skipped": "The trial boot skipped a bundle.",
        "row-failed": "A row failed to load in the trial boot.",
        "row-pending": "A row waits in the trial boot for a service that nothing provides.",
        "bad-config": "A config value does not fit the plugin's own schema.",
        "unknown-config-key": "A config has a key that its plugin ignores. It is a warning if it is in a file already.",
        "unknown-preset": "The default preset, or one that a row names, does not exist, so its sessions cannot start.",
        "preset-failed": "A preset does not load, so no session can start on it.",
        "unknown-model": "The default provider or model is not one that the harness has, so every turn fails.",
        "sessions-unreadable": "The harness cannot list or open its stored sessions.",
        "mcp-command-missing": "An MCP server's command does not exist.",
        "client-failed": "A bundle's browser half does not register as the page expects, so the page does not load.",
        "bad-skill": "A skill's front matter is not as the harness needs it, so agents never see the skill.",
        "missing-main": "The file that a package names as its code is not there, or would not be published.",
        "shadowed-package": "A package brings its own copy of one of the harness's, which then displaces that.",
        "bad-workspace": "`pnpm-workspace.yaml` has a setting that pnpm refuses, so nothing can be installed.",
        "bad-playbook": "A playbook has the wrong shape, or a keyword that dshplay lacks.",
        "bad-inventory": "An inventory has the wrong shape.",
        "unknown-module": "A task names no known module.",
        "bad-module": "A module beside the playbook does not load, or raises an exception.",
        "bad-argument": "A task's argument is unknown, missing or of the wrong type.",
        "bad-template": "A Jinja expression does not parse, or fails.",
        "undefined-variable": "An expression uses a variable that is not defined.",
        "task-failed": "A task would fail on a new host.",
    },
) | _rules(
    "warning",
    {
        "partial-config": "A patch's `config` replaces the inherited one whole, and leaves out some of its keys.",
        "literal-secret": "A secret is written into a file that tends to be shared.",
        "loose-boolean": "`yes`, `no`, `on` and `off` are text to the harness, even under `%YAML 1.1`.",
        "surprising-number": "A number is not read as it looks: `010` is ten, and long ones are rounded.",
        "env-placeholder": "`${NAME}` is plain text to the harness.",
        "unlisted-bundle": "A bundle is inserted by hand. On 0.1.5 the next install lists it, doubling its row.",
        "missing-dependency": "A dependency of the profile is not installed.",
        "stray-credential": "A key in `.credentials.yaml` is beside `refs`, where the harness does not look.",
        "missing-credential": "The default model has no key, so every turn fails until it gets one.",
        "unlisted-model": "The default model is not in its provider's list. The server may know it all the same.",
        "mcp-no-tools": "An MCP server has given no tools. It may be down.",
        "skill-not-loaded": "The harness has skipped a skill.",
        "companion-limited": "This harness lacks something that dshplay needs to drain or resume it.",
        "old-layout": "The home has files of an older release, which this one ignores or imports.",
        "renamed": "This release has renamed, moved or removed a row, a package or a config key that a file names.",
        "unopened-vault": "An Ansible vault was not opened, so its values are placeholders. `--strict` lets this pass.",
        "unchecked": "Something could not be checked, usually for lack of a harness.",
    },
)


def severity(problem: Problem) -> Severity:
    return "warning" if problem.lenient else RULES[problem.rule].severity


def lenient(problem: Problem, applies: bool = True) -> Problem:
    problem.lenient = problem.lenient or applies
    return problem
