"""Judging the health check's facts and a failed boot's output, without a harness."""

import pytest

from dshplay.change.trial import arguments_for_copy
from dshplay.change.trial_data import isolated_config
from dshplay.errors import Problem
from dshplay.harness.boot_output import failure_summary
from dshplay.harness.composition import Layer, Tree
from dshplay.harness.findings import Finding, Harm, baseline, is_worse
from dshplay.harness.health import diagnose
from dshplay.harness.rulebook import RULES
from dshplay.harness.session_logs import header_of
from dshplay.harness.syntax.values import Js
from dshplay.service.live_health import ask_health

MINOR, DEGRADES, STOPS = Harm
ERROR = {"code": "", "message": "boom"}


def presets(default, **errors):
    names = ("standard", "writer")
    return {"default": default, "list": [{"id": n, "loadError": errors.get(n), "openError": None} for n in names]}


def model(**facts):
    sound = {"provider": "office", "providers": ["office"], "model": "team-large", "models": ["team-large", "team-v2"]}
    return sound | {"error": None, "keyError": None} | facts


def client(*registered, error=None):
    return [{"package": "@a/b", "registered": registered, "error": error and {"name": error[0], "message": error[1]}}]


def server(command, exists):
    return [{"server": "wiki", "row": "mcp", "hasTools": False, "command": command, "commandExists": exists}]


def row(name, state):
    return {"id": name, "state": state, "reason": "why"}


@pytest.mark.parametrize(
    ("part", "facts", "rule", "harm", "said"),
    [
        ("presets", presets("writter"), "unknown-preset", STOPS, "are: standard, writer did you mean 'writer'?"),
        ("presets", presets("writer", writer=ERROR), "preset-failed", STOPS, "the default preset 'writer': boom"),
        ("presets", presets("standard", writer=ERROR), "preset-failed", DEGRADES, "the preset 'writer'"),
        ("model", model(provider="ofice"), "unknown-model", STOPS, "did you mean 'office'?"),
        ("model", model(provider=""), "unknown-model", STOPS, "the providers are: office"),
        ("model", model(model=""), "unknown-model", STOPS, "no name"),
        ("model", model(error=ERROR), "unknown-model", STOPS, "boom"),
        ("model", model(model="team-lage"), "unknown-model", DEGRADES, "did you mean 'team-large'?"),
        ("model", model(model="team-v3"), "unlisted-model", MINOR, "if the server has it"),
        (
            "model",
            model(keyError={"code": "MISSING_CREDENTIAL", "message": "none; store OFFICE_KEY through it"}),
            *("missing-credential", DEGRADES, "store OFFICE_KEY with dsh_credential"),
        ),
        ("sessions", {"error": ERROR}, "sessions-unreadable", STOPS, "boom"),
        ("clients", client("b"), "client-failed", DEGRADES, "registers as 'b'"),
        ("clients", client(), "client-failed", DEGRADES, "registers nothing"),
        ("clients", client("@a/b", "@a/b"), "client-failed", DEGRADES, "once"),
        ("clients", client(error=("SyntaxError", "export")), "client-failed", DEGRADES, "does not run in a page"),
        ("clients", client(error=("ReferenceError", "module is not defined")), "client-failed", DEGRADES, "module"),
        ("mcp", server("wiki-mcp", False), "mcp-command-missing", MINOR, "wiki-mcp, does not exist"),
        ("mcp", server("wiki-mcp", True), "mcp-no-tools", MINOR, "by hand"),
        ("mcp", server(None, None), "mcp-no-tools", MINOR, "`url`"),
        ("skills", [{"file": "/s/a/SKILL.md", "reason": "bad:\ntext"}], "skill-not-loaded", MINOR, "SKILL.md: bad "),
        ("rows", [row("clock", "failed")], "row-failed", MINOR, "'clock' is failed: why"),
        ("rows", [row("session-controller", "pending")], "row-pending", STOPS, "no session can start"),
        ("limits", [{"ability": "drain", "missing": "a hook"}], "companion-limited", MINOR, "cannot drain"),
        ("unchecked", {"skills": "no answer"}, "unchecked", MINOR, "no answer"),
    ],
)
def test_each_fault_has_its_cause_and_fix(part, facts, rule, harm, said):
    (found,) = diagnose({part: facts})
    assert (found.rule, found.harm) == (rule, harm) and rule in RULES
    assert said in f"{found.cause} {found.fix}"


@pytest.mark.parametrize(
    "facts",
    [
        {"presets": presets("writer"), "model": model(), "sessions": {"error": None}},
        {"presets": None, "model": None, "rows": None},
        {"model": model(model="any", models=None)},
        {"clients": client("@a/b/client")},
        {"clients": client(error=("ReferenceError", "HTMLElement is not defined"))},
        {"skills": [{"file": "C:\\skills\\Readme.md", "reason": "missing YAML frontmatter"}]},
        {"packaged": True, "rows": [row("office-to-pdf", "failed"), row("a", "disabled"), row("b", "active")]},
    ],
)
def test_what_is_sound_or_cannot_be_known_is_no_fault(facts):
    assert diagnose(facts) == []


def test_causes_come_before_the_rows_that_wait():
    facts = {"rows": [row("session-controller", "pending"), row("workspace", "failed")], "sessions": {"error": ERROR}}
    assert [each.subject for each in diagnose(facts)] == ["workspace", "sessions", "session-controller"]


def test_a_service_that_is_down_is_not_taken_for_one_that_the_release_lacks():
    limits = [{"ability": "resume sessions", "missing": "sessionController.resolveAgent"}]
    found = diagnose({"rows": [row("session-controller", "pending")], "limits": limits})
    assert [each.rule for each in found] == ["row-pending"]


def finding(rule, subject="a", harm=MINOR):
    return Finding(rule, subject, "", "", harm, subject)


@pytest.mark.parametrize(
    ("now", "before", "worse"),
    [
        (finding("row-failed"), [], True),
        (finding("row-failed"), [finding("row-failed", "b")], True),
        (finding("row-failed"), [finding("row-pending")], False),
        (finding("mcp-no-tools"), [], False),
        (finding("preset-failed", harm=STOPS), [finding("preset-failed", harm=DEGRADES)], True),
        (finding("preset-failed", harm=DEGRADES), [finding("preset-failed", harm=STOPS)], False),
        (finding("missing-credential"), [], True),
        (finding("missing-credential"), [finding("missing-credential")], False),
        (finding("missing-credential"), [finding("unknown-model")], False),
        (finding("row-failed"), [finding("boot-failed")], False),
        (finding("row-failed", "changed"), [finding("boot-failed")], True),
    ],
)
def test_only_what_a_change_makes_worse_counts_against_it(now, before, worse):
    assert is_worse(now, baseline(before), ["changed"]) is worse


def test_a_keeper_or_companion_without_the_check_still_tells_of_rows():
    def ask(call, **_):
        if call == "health":
            raise Problem("the keeper does not know 'health'")
        return [row("clock", "failed")]

    health = ask_health(ask, "glance")
    assert [each.subject for each in health.findings] == ["clock"] and not health.is_complete


WAITING = "".join(f"  row-{n:<8}connection\n" for n in range(30))
TABLE = f"""dsh: startup failed: 1 required plugin did not activate

Failed plugins (3):
  clock
    Package: clock
    Error: no time
  office-to-pdf
    Package: office
    failed to import
  webserver (required)
    Package: server
    Error: listen EADDRINUSE 127.0.0.1:3080
        at listen (node:net:1:1)

Plugins waiting for services (30):
  Plugin      Missing services
{WAITING}
Full diagnostics: /logs/startup.log
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_failed_boot_begins_with_its_cause(newline):
    assert failure_summary(TABLE.replace("\n", newline)).splitlines() == [
        "the row 'webserver' failed: listen EADDRINUSE 127.0.0.1:3080",
        "the row 'clock' failed: no time",
        "rows left waiting: row-0, row-1, row-2, row-3, row-4, row-5, ...",
        "Full diagnostics: /logs/startup.log",
    ]


@pytest.mark.parametrize(
    ("output", "first"),
    [
        ("error: unknown option '--nope'\n(Did you mean --no-open?)", "error: unknown option '--nope'"),
        ("chatter\n" * 3 + "Error: no tree\n" + "".join(f"detail {n}\n" for n in range(40)), "Error: no tree"),
        ("dsh: warning: 1 entry did not activate\na (b): no\n    at x\ndsh: fatal: late", "dsh: fatal: late"),
        ("dsh web: http://127.0.0.1/?token=abc\n", "it ended without a word"),
    ],
)
def test_other_output_begins_with_its_error(output, first):
    assert failure_summary(output).splitlines()[0] == first


def test_a_copy_gets_the_services_arguments_but_not_its_port(tmp_path):
    (tmp_path / "cert.pem").touch()
    given = ["--port", "80", "--port=81", "--port", "x", "--tls-cert", "cert.pem", "--trusted-host", "a:80"]
    assert arguments_for_copy(given, str(tmp_path)) == [
        *("--port", "0", "--port=0", "--port", "x", "--tls-cert", str(tmp_path / "cert.pem"), "--trusted-host", "a:80")
    ]


@pytest.mark.parametrize(
    ("plugin", "config", "isolated"),
    [
        ("session-persistence-sqlite", {"root": "/srv", "a": 1}, {"root": Js("dshHomePath('sessions')"), "a": 1}),
        ("storage-json", {"root": Js("process.env.X")}, {"root": Js("dshHomePath('storages')")}),
        ("credentials-local", {"path": "keys.yaml"}, {"path": Js("dshHomePath('.credentials.yaml')")}),
        ("session-query-sqlite", {"path": ":memory:"}, None),
        ("other", {"dataDir": "/srv/a", "deep": [{"db_path": "/b"}]}, {"dataDir": "a", "deep": [{"db_path": "b"}]}),
        ("other", {"path": "/hook", "pythonPath": "/usr/bin/python", "dataDir": "relative"}, None),
    ],
)
def test_a_rows_data_gets_a_place_in_the_copy(plugin, config, isolated):
    entry = {"id": "a", "name": f"@deepseek-ai/dsh-{plugin}", "config": config}
    tree = Tree([Layer("profile", "", None, [{"insert": [entry]}])])
    assert isolated_config(tree.find("a"), lambda place: place.name) == isolated


def frame(*blocks, flags=b"\x04\x58", checksum=b"SUMS"):
    """A Zstandard frame of raw blocks."""
    heads = ((len(block) << 3 | (block is blocks[-1])).to_bytes(3, "little") for block in blocks)
    return b"\x28\xb5\x2f\xfd" + flags + b"".join(map(bytes.__add__, heads, blocks, strict=True)) + checksum


@pytest.mark.parametrize(
    ("header", "rest"),
    [
        (b'{"type":"session"}\n', b'{"said":"private"}\n'),
        (frame(b"header"), frame(b"private")),
        (frame(b"hea", b"der", flags=b"\x20\x06", checksum=b""), frame(b"private")),
        (frame(b"header")[:8], b""),
        (b"", b""),
    ],
)
def test_only_the_header_of_a_log_is_copied(tmp_path, header, rest):
    (tmp_path / "log").write_bytes(header + rest)
    assert header_of(tmp_path / "log") == header
