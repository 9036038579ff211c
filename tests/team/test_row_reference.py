"""`dshplay doc` for rows and plugins."""

import json
import re

import jsonschema

PLUGIN = """
import z from "@deepseek-ai/schemastery";
export const Config = z.object({ depth: z.number().default(3).description("How far it digs."), apiKey: z.string() });
export function apply() {}
"""


def doc(site, *arguments, rc=0):
    run = site.run("doc", *arguments, "--dsh-bin", site.dsh_bin, rc=rc)
    return re.sub(" +", " ", run.output)


def test_a_row_s_page_has_its_keys_and_the_layer_that_set_each_value(site):
    site.apply("- dsh_row: {id: session-title, config: {fallbackMaxWords: 8}}")
    site.write(site.home / "cordis.patch.yml", "- {id: agent-default-model, config: {provider: a, model: b}}")
    page = doc(site, "session-title")
    assert "maxTitleBytes required maybe number" in page
    assert "fallbackMaxWords 8 the profile's patch" in page and "maxTitleBytes 80 @deepseek-ai/dsh-base" in page
    page = doc(site, "agent-default-model")
    assert "reasoningEffort - no string" in page and "model b the home's patch" in page and "dsh_model" in page
    assert "searchMaxResults 8 maybe number" in doc(site, "ptc/tool-web")


def test_the_task_on_a_page_can_be_pasted(site):
    pages = [
        doc(site, row) for row in ("session-title", "tool-web", "timer", "@deepseek-ai/dsh-tool-str-replace-editor")
    ]
    assert not site.home.exists()
    tasks = "".join(page.splitlines()[-1] + "\n" for page in pages)
    assert "preset: standard" in tasks and "plugin: '@deepseek-ai/dsh-tool-str-replace-editor'" in tasks
    site.apply(tasks, "--check")


def test_an_installed_plugin_is_described_from_its_schema_without_its_secrets(site):
    site.bundle("digger", code=PLUGIN, config={"apiKey": "sk-0a1b2c3d4e5f6g7h8i9j"})
    site.apply("- dsh_bundle: {name: digger, source: digger}")
    page = doc(site, "digger")
    assert "depth 3 maybe number How far it digs." in page and "sk-0a1b" not in page
    assert "digger depth" in doc(site, "--search", "DIGS")


def test_search_finds_modules_rows_and_plugins_that_no_row_has(site):
    found = doc(site, "--search", "mcp")
    assert "dsh_mcp_server" in found and "@deepseek-ai/dsh-mcp-client" in found
    assert "llm-pi-ai providers.*.baseURL" in doc(site, "--search", "baseurl")
    assert "no module, row or key" in doc(site, "--search", "zebra", rc=2)
    assert "did you mean 'session-title'" in doc(site, "session-titel", rc=2)


def test_the_schema_offers_row_ids_and_their_keys(site):
    schema = json.loads(site.run("doc", "--schema", "--dsh-bin", site.dsh_bin).stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    row = schema["definitions"]["task"]["properties"]["dsh_row"]["anyOf"][0]
    assert {"session-title", "tool-web"} <= {*row["properties"]["id"]["examples"]}
    (offered,) = (each["then"] for each in row["allOf"] if each["if"]["properties"]["id"]["const"] == "session-title")
    assert "maxTitleBytes" in offered["properties"]["config"]["properties"]
    jsonschema.validate([{"hosts": "a", "tasks": [{"dsh_row": {"id": "session-title", "config": "{{ x }}"}}]}], schema)
