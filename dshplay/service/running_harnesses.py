"""Which of a home's harnesses is the one that dshplay may stop."""

from __future__ import annotations

import re

from dshplay.harness.layout import MANIFEST, Layout
from dshplay.protocol.service_spec import read_service
from dshplay.system import disk, processes

# Bundles that make a harness work for its caller, and end with it. Nobody else could start that one again.
_SERVES_A_CALLER = rb'"@deepseek-ai/dsh-(?:headless|acp-app|sdk-app|sdk-minimal)"'


def profile_of(process: processes.Process) -> str:
    arguments = process.arguments
    found = re.search(r"--profile[=\0]([^\0]+)", "\0".join(arguments))
    return found[1] if found else arguments[0] if not arguments[0].startswith("-") else "web"


def running_harnesses(layout: Layout) -> list[processes.Process]:
    """List the harnesses of the service's profile or, without a service, those that one could take over."""
    running = processes.harnesses_of(layout.home)
    if running and (service := read_service(layout)):
        return [each for each in running if profile_of(each) == service.profile]

    def manifest(process: processes.Process) -> bytes:
        return disk.read_optional(layout.profile.parent / profile_of(process) / MANIFEST) or b""

    return [each for each in running if not re.search(_SERVES_A_CALLER, manifest(each))]
