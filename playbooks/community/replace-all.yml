# Removes the five plugins, and has dshplay do what they did. docs/community.md maps their settings to these.
- name: Replace the community's restart and power plugins
  hosts: all
  vars:
    service: {}  # the arguments of dsh_service, such as {unit: dsh-web} or {port: 3081}
    plugins:
      - dsh-power-after-task
      - dsh-self-restart
      - "@dsh-external/dsh-launcher"
      - dsh-phoenix
      - dsh-goal-restart
  tasks:
    - name: Remove the plugins
      dsh_bundle: {name: "{{ item }}", state: absent}
      loop: "{{ plugins }}"
      register: removed
    - name: Remove the patches of their rows
      dsh_row: {id: "{{ item }}", state: absent}
      loop: "{{ removed.results | map(attribute='rows') | sum(start=[]) }}"
    - name: Remove the tools of dsh-phoenix
      dsh_row: {id: dsh-phoenix-tools, preset: standard, state: absent}
    - dsh_service: "{{ service }}"
    - dsh_resume_rules:
        auto_continue: true  # dsh-launcher
        self_restart: true  # dsh-self-restart
        restart_on_plugin_change: true  # dsh-phoenix
        goals: active  # dsh-goal-restart
    - dsh_power_policy: {agent_tool: arm}  # dsh-power-after-task
