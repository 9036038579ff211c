"""A secret in the command of an agent's job is not shown to the operator."""

import pytest
from support.model import bash, say

SECRET = "tk-8b1d47e2a9c4"


@pytest.mark.slow
def test_status_names_a_job_without_its_secret(live):
    live.start().session("server", bash(f"sleep 3600; serve --token={SECRET}", run_in_background=True), say())
    live.until(lambda: live.model.finished("server") and "sleep 3600" in live.run("status", "--json").output)
    assert SECRET not in live.run("status", "--json").output + live.run("status").output
