from typing import Any

from dshplay.api import BadArgument, Expression, Host, Module, Result, arg


class Debug(Module):
    """Print a message or a value. Known secrets are masked.

    ```yaml
    - debug: {var: dsh_home}
    ```
    """

    msg: Any = arg("The message.", default=None)
    var: Expression | None = arg("A variable or an expression, without braces.", default=None)
    verbosity: int = arg("Print it only with this many -v.", default=0)

    def check(self) -> None:
        if self.msg is not None and self.var is not None:
            raise BadArgument("var", "`msg` and `var` exclude each other", "keep one")

    def run(self, host: Host) -> Result:
        if self.verbosity > host.verbosity:
            return {"skipped": True}
        message = {self.var.source: self.var.value} if self.var else "Hello world!" if self.msg is None else self.msg
        host.secrets.add_named(message)
        return {"msg": message}
