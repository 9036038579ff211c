"""The playbook language that both ends share: typed arguments, expressions, facts and the plan."""
