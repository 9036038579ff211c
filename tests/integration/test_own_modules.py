"""A user's module can use ours, and claim what it manages."""

import textwrap

QUIET = """
from dshplay.api import Claim, Module, arg

class Quiet(Module):
    row: str = arg("The row to switch off.")
{claims}
    def run(self, host):
        return host.use("dsh_row", id=self.row, disabled=True)
"""
CLAIMS = """
    identity = ("row",)

    @classmethod
    def claims(cls, task):
        return [Claim("row", task["row"])]
"""
EXCLUSIVE = "- dsh_profile: {exclusive: true}\n"


def using(site, call):
    body = f"from dshplay.api import Module\nclass Mine(Module):\n    def run(self, host):\n        return {call}\n"
    site.write("modules/mine.py", body)
    return "- mine:"


def test_a_module_changes_a_row_through_dsh_row(site):
    site.write("modules/quiet.py", QUIET.format(claims=""))
    site.converge("- quiet: {row: session-title-llm}")
    assert site.rows()["session-title-llm"]["disabled"] is True


def test_exclusive_keeps_a_claimed_row_and_removes_the_rest(site):
    site.with_patch("- {id: session-log-deepseek, disabled: true}\n")
    site.write("modules/quiet.py", QUIET.format(claims=CLAIMS))
    site.converge(EXCLUSIVE + "- quiet: {row: session-title-llm}")
    assert "session-title-llm" in site.patch.read_text() and "session-log-deepseek" not in site.patch.read_text()


def test_a_claim_holds_when_a_tag_leaves_its_task_out(site):
    site.with_patch("- {id: session-title-llm, disabled: true}\n")
    site.write("modules/quiet.py", QUIET.format(claims=CLAIMS))
    run = site.apply(EXCLUSIVE + "- {quiet: {row: session-title-llm}, tags: [rows]}", "--skip-tags", "rows")
    assert run.host["changed"] == 0


def test_exclusive_keeps_what_a_module_above_has_used_without_a_claim(site):
    site.write("modules/quiet.py", QUIET.format(claims=""))
    site.converge("- quiet: {row: session-title-llm}\n" + EXCLUSIVE)
    assert "session-title-llm" in site.patch.read_text()


def test_exclusive_refuses_a_claim_that_only_the_host_can_name(site):
    site.with_patch("[]\n")
    site.write("modules/quiet.py", QUIET.format(claims=CLAIMS))
    assert "not known beforehand which row" in site.refused(EXCLUSIVE + "- quiet: {row: '{{ ansible_hostname }}'}")


def test_a_module_that_does_not_exist_is_named(site):
    assert "did you mean 'dsh_row'" in site.refused(using(site, "host.use('dsh_rwo', id='x')"))


def test_a_wrong_argument_for_a_used_module_is_named(site):
    assert "did you mean 'disabled'" in site.refused(using(site, "host.use('dsh_row', id='x', disbled=True)"))


def test_an_action_cannot_be_used_since_check_mode_would_run_it(site):
    tasks = using(site, "host.use('command', cmd='touch ran')")
    assert "acts at once" in site.refused(tasks, "--check")
    assert not (site.project / "ran").exists()


def test_a_fault_in_claims_is_reported_at_its_line(site):
    site.write("modules/quiet.py", QUIET.format(claims=CLAIMS.replace('task["row"]', 'task["rwo"]')))
    assert "quiet.py:10" in site.refused("- quiet: {row: session-title-llm}", rc=2)


def test_a_module_that_names_the_host_s_type_as_release_0_2_did_still_loads(site):
    source = """
        from dshplay.api import Module, Stage
        class Mine(Module):
            def run(self, host: Stage) -> None:
                host.write(host.path("mine"), b"one")
    """
    site.write("modules/mine.py", textwrap.dedent(source))
    site.apply("- mine:")
    assert (site.project / "mine").read_text() == "one"
