# Lets the user who runs the harness sleep, shut down and reboot the machine:
#   dshplay apply playbooks/power-permission.yml -i localhost, -e power_user=ops
- name: Power permission
  hosts: all
  become: true
  tasks:
    - name: Install the polkit rule
      template:
        src: ../templates/polkit.rules.j2
        dest: "/etc/polkit-1/rules.d/50-dshplay-{{ power_user | regex_replace('[^\\w-]', '_') }}.rules"
        mode: "0644"
