# yaml-language-server: $schema=.schemas/inventory.json
agents:
  hosts:
    localhost:
    # agent1.example: {ansible_user: ops}
  vars:
    port: 3080
