"""Public patch files, edited by dsh_row and read back by the harness."""

import difflib

import pytest
from support import CORPUS
from support.findings import found, write_profile

from dshplay.harness.syntax.document import parse

REFUSED = {"atesahmet0__dh-workspace__1", "atesahmet0__dh-workspace__2"}
ACCEPTED = [path for path in CORPUS if path.stem not in REFUSED]
MADE_UP_KEYS = "vars: {dsh_accept: unknown-config-key}"


def changed_lines(before, after):
    lines = difflib.ndiff(before.decode().splitlines(), after.decode().splitlines())
    return [" ".join(line.split()) for line in lines if line[0] in "+-"]


@pytest.mark.parametrize("path", ACCEPTED, ids=lambda path: path.stem)
@pytest.mark.slow_but("__3")
def test_adding_changing_and_removing_a_row(site, path):
    original = path.read_bytes()
    site.with_patch(original)
    row = "- dsh_row: {id: added, plugin: '@deepseek-ai/dsh-time-context', config: {level: %s}}"

    site.apply(row % "'010'", play=MADE_UP_KEYS)
    added = site.patch.read_bytes()
    assert [line for line in changed_lines(original, added) if line[0] == "-"] in ([], ["- []"])
    assert site.rows()["added"]["config"] == {"level": "010"}

    site.apply(row % "on", play=MADE_UP_KEYS)
    assert changed_lines(added, site.patch.read_bytes()) == ["- level: '010'", "+ level: 'on'"]
    assert site.rows()["added"]["config"] == {"level": "on"}

    site.apply("- dsh_row: {id: added, state: absent}")
    assert site.patch.read_bytes() == original


@pytest.mark.parametrize("path", ACCEPTED, ids=lambda path: path.stem)
@pytest.mark.slow_but("__3")
def test_changing_one_of_the_files_own_rows(site, path):
    original = path.read_bytes()
    site.with_patch(original)
    rows = site.dump()
    own = [each.get("id") for patch in parse("p", original).value for each in patch.get("insert") or [patch]]
    index = next(
        (i for i in reversed(range(len(rows))) if rows[i].get("id") in own and isinstance(rows[i].get("config"), dict)),
        None,
    )
    index = next(i for i, row in enumerate(rows) if row["id"] == "session-title") if index is None else index
    site.apply(
        f"- dsh_row: {{id: '{rows[index]['id']}', config: {{added: 1e3}}}}",
        play="vars: {dsh_accept: [preset-row, unknown-config-key]}",
    )
    rows[index]["config"]["added"] = 1000
    assert site.dump() == rows
    kept = iter(site.patch.read_bytes())
    assert all(byte in kept for byte in original.replace(b"\n[]", b"\n").removeprefix(b"[]"))


@pytest.mark.skipif(not CORPUS, reason="needs the public files")
def test_no_public_file_gets_an_error_for_its_keys_or_references(site):
    rules = {"unknown-config-key", "unknown-model", "unknown-preset", "mcp-command-missing", "renamed"}
    for path in ACCEPTED:
        findings = found(write_profile(site, path.read_bytes()), site.dsh_bin)
        assert not rules & {rule for rule, severity, _ in findings if severity == "error"}, path.name
