"""`validate` in this process, for tables of cases that would each pay for a start of the command."""

import json

from dshplay.harness.rulebook import severity
from dshplay.lint import validator
from dshplay.lint.validation import Settings
from dshplay.stage.context import silent

WEB = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"]


def problems(path, dsh_bin=None, **settings):
    return validator.validate([path], Settings(dsh_bin, **settings), silent).problems


def found(path, dsh_bin=None, **settings):
    """Each finding as (rule, severity, line)."""
    return [(each.rule, severity(each), each.position.line) for each in problems(path, dsh_bin, **settings)]


def write_profile(site, patch="[]\n", bundles=(), dependencies=()):
    """The web profile, made without running the harness."""
    manifest = {"dependencies": dict.fromkeys(dependencies, "1.0.0"), "dsh": {"profile": {"bundles": [*WEB, *bundles]}}}
    site.write(site.profile / "package.json", json.dumps(manifest, indent=2))
    site.write(site.patch, patch)
    return site.home
