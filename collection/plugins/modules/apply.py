"""What `ansible-doc dshplay.dsh.apply` shows. The work is done by the action of the same name."""

DOCUMENTATION = """
module: apply
short_description: Run dshplay tasks on a host, as one transaction
description:
  - Tries the change on a copy of the harness, drains its agents if it must, and resumes their work.
    A change that fails is rolled back.
  - The host needs Python 3.10 or later, and nothing else. Windows hosts are not supported.
  - The variables C(dsh_home), C(dsh_profile), C(dsh_bin), C(dsh_accept) and C(dsh_offline) work as in dshplay.
author: the dshplay authors
options:
  tasks:
    description:
      - dshplay tasks. Ansible renders their C({{ }}) first, so these cannot use a result or an C(item) of their own.
    type: list
    elements: dict
  file:
    description:
      - A file of dshplay tasks, in place of O(tasks). It is looked for in the role's C(tasks/), then by the playbook.
      - dshplay renders it, with the host's Ansible variables.
    type: path
  handlers:
    description: dshplay handlers, which the tasks can notify within the transaction.
    type: list
    elements: dict
  soak:
    description: How long the changed harness must stay healthy, such as C(2m). If it does not, it is rolled back.
    type: str
attributes:
  check_mode: {description: Says what would change and changes nothing., support: full}
  diff_mode: {description: Shows each change without its secrets., support: full}
"""

EXAMPLES = """
- name: Upgrade the harness
  dshplay.dsh.apply:
    tasks:
      - dsh_runtime: {version: "{{ harness_version }}"}
      - dsh_service: {port: 3080}
    soak: 2m

- name: Apply the team's tasks
  dshplay.dsh.apply:
    file: agents.yml
"""

RETURN = """
outcome:
  description: ok, changed, postponed, failed, rolled back, partly rolled back, or unknown after a lost link.
  returned: always
  type: str
rolled_back:
  description: Whether the tasks failed, and all that they had written was put back.
  returned: always
  type: bool
tasks:
  description: Each task's name, module, status and result.
  returned: always
  type: list
harness:
  description: What was done to the harness, or would be, and how long its agents were paused.
  returned: always
  type: list
leftovers:
  description: What a rollback could not put back, and kept.
  returned: always
  type: list
"""
