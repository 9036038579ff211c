# dsh-power-after-task, which works on Windows alone. -e source=... installs it from elsewhere.
- name: dsh-power-after-task
  hosts: all
  vars:
    action: shutdown  # or sleep, or restart
    grace_seconds: 45
  tasks:
    - dsh_bundle:
        name: dsh-power-after-task
        version: "{{ omit if source is defined else '1.0.0' }}"
        source: "{{ source | default(omit) }}"
    - name: Switch it on, since it ships disabled
      dsh_row:
        id: power-after-task
        disabled: false
        config: {defaultAction: "{{ action }}", graceSeconds: "{{ grace_seconds | int(-1) }}"}
