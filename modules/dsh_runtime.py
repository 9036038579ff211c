from typing import Literal

from dshplay.api import BadArgument, Host, Module, Result, arg, runtime


class DshRuntime(Module):
    """Install an official harness wheel for this user, and make it the home's harness.

    The wheel goes into dshplay's store, beside any other version. Its known defects are repaired in each profile
    of the home. pnpm, and Node if the host has none, are installed when a bundle first needs them.

    ```yaml
    - dsh_runtime: {version: 0.2.1rc2}
    ```
    """

    version: str = arg("The exact version of `deepseek-harness-runtime-bin`.")
    state: Literal["present", "absent"] = arg(
        "`absent` stops the home using this version, and frees the store of it once no home or history needs it.",
        default="present",
    )

    def check(self) -> None:
        runtime.wheel_version(self.version)

    def run(self, host: Host) -> Result:
        version = runtime.wheel_version(self.version)
        return self._install(host, version) if self.state == "present" else self._remove(host, version)

    def _remove(self, host: Host, version: str) -> Result:
        pinned = host.harness.pinned()
        if pinned.get("version") == version:
            if (service := host.service.spec()) and service.executable == pinned["executable"]:
                fix = "add dsh_service with `state: absent` above, or dsh_runtime with another version"
                raise BadArgument("state", "the service runs this harness", fix)
            host.remove_repairs()
            host.harness.unpin()
            host.note(f"stop using the harness {version}")
        return {"kept_for": host.free_release(version)}

    def _install(self, host: Host, version: str) -> Result:
        executable = runtime.harness(version, host.progress)
        if is_new := host.harness.pin(version, executable):
            host.note(f"use the harness {version}")
        if host.harness.dsh_bin and runtime.wheel_version(host.harness.release.version) != version:
            message = f"`dsh_bin` is {host.harness.release.version}, and would be used in place of {version}"
            raise BadArgument("version", message, "leave out `dsh_bin`, or this task")
        if host.layout.profile_name in host.harness.release.templates() and not host.claims("profile"):
            host.ensure_profile()
        host.repair_profiles()
        if is_new:
            host.follow_release()
        if host.exists(host.layout.service):
            host.service.follow_runtime()
        return {"executable": str(executable)}
