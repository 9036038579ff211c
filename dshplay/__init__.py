"""Ansible-style playbooks for DeepSeek Harness hosts."""

__version__ = "0.1.0"
