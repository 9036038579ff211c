# dsh-phoenix, for a harness under a systemd user unit of your own. -e source=... installs it from elsewhere.
- name: dsh-phoenix
  hosts: all
  vars:
    settings: {}  # such as {unit: dsh-web, defer_policy: wait}; `dshplay doc phoenix_settings`, run here, lists them
  tasks:
    - dsh_bundle:
        name: dsh-phoenix
        version: "{{ omit if source is defined else '0.2.6' }}"
        source: "{{ source | default(omit) }}"
    - dsh_row: {id: dsh-phoenix, disabled: false}
    - name: Set its variables, since it ignores its row's config
      phoenix_settings: "{{ settings }}"
      notify: Reload systemd
  handlers:
    - name: Reload systemd
      command: systemctl --user daemon-reload
      notify: Say when they apply
    - name: Say when they apply
      debug: {msg: dsh-phoenix reads its settings at the unit's next start}
