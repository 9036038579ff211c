"""Ansible-style playbooks for DeepSeek Harness hosts."""

__version__ = "0.3.0"
