"""The tasks of a team's playbook, and the files that they name."""

import sys

from support.gateway import STDIO_SERVER

SECRETS = {"GATEWAY_KEY": "gw-5f2a91c7d3", "TICKETS_TOKEN": "tk-8b1d47e2a9", "WIKI_TOKEN": "wk-3c6e92f1b5"}


def skill(site, name, folder=None, description="Reads a diff closely."):
    text = f"---\nname: {name}\ndescription: {description}\n---\nDo it well.\n"
    return site.write(f"{folder or f'files/skills/{name}'}/SKILL.md", text).parent


def team_tasks(site, gateway, secret_header=False):
    """Each comes before what it needs, since their order must not matter."""
    site.env |= SECRETS
    skill(site, "review")
    server = site.write("tickets.py", STDIO_SERVER)
    header = """, X-Auth-Token: "{{ lookup('env', 'WIKI_TOKEN') }}" """ * secret_header
    return f"""
- dsh_model: {{provider: gateway, model: team-large, reasoning_effort: high}}
- dsh_mcp_server:
    name: wiki
    url: {gateway.url}/mcp
    headers: {{Authorization: "Bearer {{{{ lookup('env', 'WIKI_TOKEN') }}}}"}}
    preset: reviewer
- dsh_preset:
    name: reviewer
    based_on: standard
    persona: You review code.
    without: [tool-web]
    plugins: [{{id: editor, name: "@deepseek-ai/dsh-tool-str-replace-editor"}}]
    default: true
- dsh_mcp_server:
    name: tickets
    command: {sys.executable}
    args: [{server}, --team]
    cwd: {site.project / "files"}
    env: {{TICKETS_TOKEN: "{{{{ lookup('env', 'TICKETS_TOKEN') }}}}"}}
- dsh_skill: {{name: review, src: files/skills/review}}
- dsh_provider:
    name: gateway
    api: openai-completions
    base_url: {gateway.url}/v1
    api_key: "{{{{ lookup('env', 'GATEWAY_KEY') }}}}"
    models: [team-small, {{id: team-large, reasoningEfforts: {{low: low, high: high}}}}]
    config: {{headers: {{X-Team: blue{header}}}}}
"""
