# yaml-language-server: $schema=../../../.schemas/tasks.json
- dsh_runtime: {version: "{{ harness_version }}"}

- name: Keep session logs out of model requests
  dsh_row: {id: session-log-deepseek, config: {enabled: false}}

- dsh_provider:
    name: gateway
    api: openai-completions
    base_url: "{{ gateway_url }}"
    api_key: "{{ gateway_key }}"
    models: [team-large, {id: team-small, contextWindow: 32000}]
- dsh_model: {provider: gateway, model: "{{ default_model }}"}

- copy: {src: handbook.py, dest: "{{ dsh_home }}/servers/"}
- dsh_mcp_server: {name: handbook, command: python3, args: ["{{ dsh_home }}/servers/handbook.py"]}

- dsh_skill: {name: review, src: skills/review}

- dsh_preset: {name: reviewer, based_on: standard, persona: You review code., without: [tool-web]}
