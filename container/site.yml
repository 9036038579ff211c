# What the example image applies at each start.
- hosts: localhost
  tasks:
    # The harness listens on one address, and a container may get a new one each time. Keep this task first.
    - command: hostname --ip-address
      register: address
      changed_when: false
    - dsh_runtime: {version: 0.2.1rc2}
    - dsh_credential: {name: DEEPSEEK_API_KEY, value: "{{ lookup('env', 'DEEPSEEK_API_KEY') }}"}
    - dsh_service: {host: "{{ address.stdout.split() | last }}", port: 3080}
    # Turns that a stop has interrupted go on, even if the container has been down for long.
    - dsh_resume_rules: {max_age: 720h}
