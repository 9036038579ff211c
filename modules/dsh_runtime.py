from dshplay.api import BadArgument, Module, Result, Stage, arg, runtime


class DshRuntime(Module):
    """Install an official harness wheel for this user, and make it the home's harness.

    The wheel goes into dshplay's store, beside any other version. Its known defects are repaired in each profile
    of the home. pnpm, and Node if the host has none, are installed when a bundle first needs them.

    ```yaml
    - dsh_runtime: {version: 0.2.1rc2}
    ```
    """

    version: str = arg("The exact version of `deepseek-harness-runtime-bin`.")

    def check(self) -> None:
        runtime.wheel_version(self.version)

    def run(self, host: Stage) -> Result:
        version = runtime.wheel_version(self.version)
        executable = runtime.harness(version, host.progress)
        if host.pin_runtime(version, executable):
            host.note(f"use the harness {version}")
        if host.dsh_bin and runtime.wheel_version(host.release.version) != version:
            message = f"`dsh_bin` is {host.release.version}, and would be used in place of {version}"
            raise BadArgument("version", message, "leave out `dsh_bin`, or this task")
        if host.layout.profile_name in host.release.templates() and "dsh_profile" not in dict(host.declared):
            host.profile.ensure()
        for profile in host.profiles():
            profile.repair()
        host.update_service()
        return {"executable": str(executable)}
