# dsh-launcher, which starts the harness itself and so cannot run beside dsh_service. It has no documented settings.
- name: dsh-launcher
  hosts: all
  vars:
    source: github:Nasbaye/dsh-launcher
  tasks:
    - dsh_bundle: {name: "@dsh-external/dsh-launcher", source: "{{ source }}"}
      register: bundle
    - name: Switch on the rows that it brings
      dsh_row: {id: "{{ item }}", disabled: false}
      loop: "{{ bundle.rows }}"
