# yaml-language-server: $schema=.schemas/playbook.json
- name: Agent hosts
  hosts: agents
  serial: [1, "25%"]
  tasks:
    - import_tasks: tasks/team.yml
    - dsh_service: {port: "{{ port }}"}
