"""Ansible-style playbooks for DeepSeek Harness hosts."""

__version__ = "0.2.1"
