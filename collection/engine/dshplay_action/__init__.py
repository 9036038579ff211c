"""Runs the tasks of one Ansible task as a dshplay play, over the connection and with the variables of Ansible."""
