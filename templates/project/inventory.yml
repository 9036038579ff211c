# yaml-language-server: $schema=.schemas/inventory.json
agents:
  children:
    staging:
      hosts:
        localhost:
    production:
      hosts:
        # agent1.example: {ansible_user: ops}
