# dsh-goal-restart, which has no settings. -e source=... installs it from elsewhere.
- name: dsh-goal-restart
  hosts: all
  tasks:
    - dsh_bundle:
        name: dsh-goal-restart
        version: "{{ omit if source is defined else '0.1.0' }}"
        source: "{{ source | default(omit) }}"
    - dsh_row: {id: goal-restart, disabled: false}
