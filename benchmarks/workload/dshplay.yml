- hosts: all
  vars_files: [vars.json]
  tasks:
    - file: {path: "{{ dsh_home }}/{{ item }}", state: directory}
      loop: "{{ directories }}"
    - dsh_bundle: {name: "{{ bundle }}"}
    - dsh_row: "{{ item }}"
      loop: "{{ rows }}"
      notify: mark
    - template: {src: "{{ item.value }}", dest: "{{ dsh_home }}/{{ item.key }}"}
      loop: "{{ templates | dict2items }}"
  handlers:
    - {name: mark, command: "touch {{ dsh_home }}/changed"}
