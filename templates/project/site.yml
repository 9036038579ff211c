# yaml-language-server: $schema=.schemas/playbook.json
- name: Agent hosts
  hosts: agents
  serial: [1, "25%"]
  tasks:
    - dsh_runtime: {version: 0.2.1rc2}

    - name: Keep session logs out of model requests
      dsh_row: {id: session-log-deepseek, config: {enabled: false}}

    - dsh_credential: {name: DEEPSEEK_API_KEY, value: "{{ lookup('env', 'DEEPSEEK_API_KEY') }}"}
      when: lookup('env', 'DEEPSEEK_API_KEY', default='') != ''

    - dsh_service: {port: "{{ port }}"}
