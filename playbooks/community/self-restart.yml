# dsh-self-restart, for the Desktop application. It has no documented settings.
- name: dsh-self-restart
  hosts: all
  vars:
    dsh_profile: desktop
    package: dsh-self-restart
    source: github:NecromanAlbert/dsh-self-restart
  tasks:
    - dsh_bundle: {name: "{{ package }}", source: "{{ source }}"}
      register: bundle
    - name: Switch on the rows that it brings
      dsh_row: {id: "{{ item }}", disabled: false}
      loop: "{{ bundle.rows }}"
