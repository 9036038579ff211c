# Lets the user who runs the harness sleep, shut down and reboot the machine:
#   dshplay apply playbooks/power-permission.yml -i localhost, -e power_user=ops
- name: Power permission
  hosts: all
  become: true
  vars:
    polkit_dir: /etc/polkit-1
    rule_name: "50-dshplay-{{ power_user | regex_replace('[^\\w-]', '_') }}"
  tasks:
    - name: Check the user's name, since a .pkla file would read it as a list of patterns
      assert:
        that: power_user | string is match('[\\w.@$-]+\\Z')
        fail_msg: power_user must be the name of one user
        quiet: true
    - name: Make polkit's directories
      file: {path: "{{ polkit_dir }}/{{ item }}", state: directory}
      loop: [rules.d, localauthority/50-local.d]
    - name: Install the polkit rule
      template:
        src: ../templates/polkit.rules.j2
        dest: "{{ polkit_dir }}/rules.d/{{ rule_name }}.rules"
        mode: "0644"
    - name: Install it in the older form too, which is all that Ubuntu 22.04 and Debian 11 read
      template:
        src: ../templates/polkit.pkla.j2
        dest: "{{ polkit_dir }}/localauthority/50-local.d/{{ rule_name }}.pkla"
        mode: "0644"
