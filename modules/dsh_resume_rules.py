from dshplay.api import Module, ResumeRules, Stage, given


class DshResumeRules(ResumeRules, Module):
    """Say how the keeper drains the harness and brings its work back. Without this task, the defaults hold.

    ```yaml
    - dsh_resume_rules: {auto_continue: true, ignore_jobs: ["npm run dev*"]}
    ```
    """

    def run(self, host: Stage) -> None:
        host.set_policy("resume", given(self) or None)
