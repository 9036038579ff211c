# Stay awake while agents work, allow a sleep when they finish, and reboot on Sunday nights if nothing is running.
- name: Overnight
  hosts: localhost
  tasks:
    - dsh_runtime: {version: 0.2.1rc2}
    - dsh_service: {port: "{{ port | default(3080) }}"}
    - dsh_resume_rules: {auto_continue: true}
    - dsh_power_policy:
        default_action: sleep
        keep_awake: true
        schedules:
          - {action: reboot, cron: "0 4 * * sun", jitter: 30m, wait_up_to: 2h, when_busy: skip}
