# yaml-language-server: $schema=.schemas/playbook.json
# Boots a real harness in a throw-away home, and fails unless an agent could work there. No model is called.
- name: Start
  hosts: localhost
  vars: {dsh_home: "{{ playbook_dir }}/.smoke", gateway_key: dummy}
  roles: [team]
  tasks:
    - dsh_service: {manager: process, port: 0}

- name: Stop
  hosts: localhost
  vars: {dsh_home: "{{ playbook_dir }}/.smoke"}
  tasks:
    - dsh_service: {state: absent}
