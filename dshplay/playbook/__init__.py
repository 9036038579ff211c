"""The controller reads playbooks and inventories here, and turns each play into a plan for a host."""
