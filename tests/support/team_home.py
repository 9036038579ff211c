"""A sound home as a team has it: a provider, two MCP servers, skills and a preset of its own."""

import json
import sys

# An MCP server with one tool, on standard input and output.
MCP_SERVER = """
import json, sys

for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": sys.argv[1], "version": "1.0.0"},
        },
        "tools/list": {"tools": [{"name": "search", "description": "Search.", "inputSchema": {"type": "object"}}]},
    }
    if "id" in request:
        method = request["method"]
        answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": method}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""

PATCH = """
- id: llm-pi-ai
  config:
    providers:
      gateway:
        api: openai-completions
        baseURL: {base_url}
        apiKeyEnv: GATEWAY_API_KEY
        models:
          - id: team-large
          - {{id: team-small, contextWindow: 32000}}
- id: agent-default-model
  config: {{provider: gateway, model: team-large}}
- insert:
    - id: mcp-tickets
      name: '@deepseek-ai/dsh-mcp-client'
      config: {{serverName: tickets, transport: stdio, command: {python}, args: [{server}, tickets]}}
    - id: mcp-wiki
      name: '@deepseek-ai/dsh-mcp-client'
      config: {{serverName: wiki, transport: stdio, command: {python}, args: [{server}, wiki], env: {{SPACE: team}}}}
    - id: preset-reviewer
      name: '@deepseek-ai/dsh-agent-preset'
      config:
        id: reviewer
        name: Reviewer
        plugins:
          - {{id: persona, name: '@deepseek-ai/dsh-persona', config: {{prefix: You review code.}}}}
          - {{id: skill-filesystem, name: '@deepseek-ai/dsh-skill-filesystem'}}
          - {{id: tool-skill, name: '@deepseek-ai/dsh-tool-skill'}}
- id: agent-preset-registry
  config: {{default: reviewer}}
"""


def write_team_home(site, base_url="http://127.0.0.1:9/v1"):
    """Make `site.home` that home, with the pinned runtime and its repairs."""
    site.apply(
        f"- dsh_runtime: {{version: {site.version}}}\n- dsh_credential: {{name: GATEWAY_API_KEY, value: k-1234}}"
    )
    server = site.write("mcp_server.py", MCP_SERVER)
    site.with_patch(PATCH.format(base_url=base_url, python=json.dumps(sys.executable), server=json.dumps(str(server))))
    site.write(
        site.home / "skills/review/SKILL.md", "---\nname: review\ndescription: 'Reviews: a diff'\n---\nRead it.\n"
    )
    site.write(site.home / "skills/release.md", "---\nname: release\ndescription: >\n  Cuts a release.\n---\nTag it.\n")
