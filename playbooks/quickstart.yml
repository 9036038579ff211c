# From nothing to a running harness. `make quickstart` applies this.
- name: Quickstart
  hosts: localhost
  vars:
    dsh_home: ../.work/quickstart
    port: 3080
    state: started
  tasks:
    - name: Install the harness
      dsh_runtime: {version: 0.2.1rc2}

    - name: Install the example bundle
      dsh_bundle: {name: hello-dshplay, source: files/hello-dshplay}

    - name: Change one of its settings, and keep the other
      dsh_row: {id: hello, config: {audience: dshplay}}

    - name: Keep session logs out of model requests
      dsh_row: {id: session-log-deepseek, config: {enabled: false}}

    - name: Store an API key, if there is one
      dsh_credential: {name: DEEPSEEK_API_KEY, value: "{{ lookup('env', 'DEEPSEEK_API_KEY') }}"}
      when: lookup('env', 'DEEPSEEK_API_KEY', default='') != ''

    - name: Run it
      dsh_service:
        state: "{{ state }}"
        manager: process
        port: "{{ port }}"
        workdir: "{{ playbook_dir }}/files"
        env: {DSH_TELEMETRY_DISABLED: "1"}
