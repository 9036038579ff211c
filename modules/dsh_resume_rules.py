from dshplay.api import Host, Module, ResumeRules, given


class DshResumeRules(ResumeRules, Module):
    """Say how the keeper drains the harness and brings its work back. Without this task, the defaults hold.

    ```yaml
    - dsh_resume_rules: {auto_continue: true, ignore_jobs: ["npm run dev*"]}
    ```
    """

    def run(self, host: Host) -> None:
        host.service.set_policy("resume", given(self) or None)
