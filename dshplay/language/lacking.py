"""The facts and special variables of Ansible's that dshplay lacks.

Each is refused by name. If it were only undefined, `default` or `is defined` would take the other branch in silence.
"""

from __future__ import annotations

from dshplay.errors import Problem

_FACT = "find it out with `command`, and `register` that"
_FACTS = """all_ipv4_addresses all_ipv6_addresses apparmor bios_date bios_vendor bios_version cmdline default_ipv4
    default_ipv6 device_links devices distribution_file_variety distribution_minor_version dns domain effective_group_id
    effective_user_id eth0 fips form_factor fqdn interfaces is_chroot kernel_version lo loadavg local lsb lvm machine_id
    memfree_mb memory_mb mounts pkg_mgr processor processor_cores processor_count processor_nproc
    processor_threads_per_core product_name product_serial product_uuid python real_group_id real_user_id selinux
    service_mgr swapfree_mb swaptotal_mb system_vendor uptime_seconds user_gecos userspace_architecture userspace_bits
    virtualization_role virtualization_type"""
_OF_THE_RUN = """ansible_config_file ansible_dependent_role_names ansible_forks ansible_inventory_sources ansible_limit
    ansible_parent_role_names ansible_parent_role_paths ansible_play_role_names ansible_playbook_python
    ansible_role_names ansible_search_path ansible_version role_names"""
_OF_A_TEMPLATE = """template_destpath template_fullpath template_host template_mtime template_path template_run_date
    template_uid"""

INSTEAD = {
    **{f"ansible_{name}": _FACT for name in _FACTS.split()},
    **dict.fromkeys([*_OF_THE_RUN.split(), *_OF_A_TEMPLATE.split()], "set it under `vars` yourself"),
    **dict.fromkeys(("ansible_play_hosts", "play_hosts"), "use `ansible_play_hosts_all`, which has failed hosts too"),
    "inventory_file": "use `inventory_dir`",
    "now": "use `ansible_date_time`, or `date` with `command`",
    "vars": "use lookup('vars', name)",
}


def refusal(name: str) -> Problem:
    return Problem(f"dshplay does not have Ansible's '{name}'", INSTEAD[name], rule="bad-template")
