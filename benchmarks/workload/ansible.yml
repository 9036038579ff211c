- hosts: all
  gather_facts: false
  vars_files: [vars.json]
  vars:
    profile: "{{ dsh_home }}/profiles/web"
  tasks:
    - file: {path: "{{ dsh_home }}/{{ item }}", state: directory}
      loop: "{{ directories }}"
    - slurp: {src: "{{ profile }}/package.json"}
      register: manifest
    - copy:
        dest: "{{ profile }}/package.json"
        content: >-
          {{ manifest.content | b64decode | from_json
             | combine({'dsh': {'profile': {'bundles': [bundle]}}}, recursive=true, list_merge='append_rp') | to_nice_json }}
    - blockinfile:
        path: "{{ profile }}/cordis.patch.yml"
        marker: "# {mark} {{ item[0].id }}"
        block: "{{ item | to_nice_yaml }}"
      loop: "{{ rows | batch(rows_per_step | int) | list }}"
      notify: mark
    - template: {src: "{{ item.value }}", dest: "{{ dsh_home }}/{{ item.key }}"}
      loop: "{{ templates | dict2items }}"
  handlers:
    - {name: mark, command: "touch {{ dsh_home }}/changed"}
