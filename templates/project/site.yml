# yaml-language-server: $schema=.schemas/playbook.json
- name: Agent hosts
  hosts: agents
  serial: [1, "25%"]
  roles: [team]
  tasks:
    - dsh_service: {port: "{{ port }}"}
