from dshplay.api import BadArgument, Expression, Host, Module, Result, arg, as_tested

_GREETING = "Hello world!"


class Debug(Module):
    """Print a message or a value. Known secrets are masked.

    ```yaml
    - debug: {var: dsh_home}
    ```
    """

    msg: object = arg("The message.", default=_GREETING)
    var: Expression | None = arg("A variable or an expression, without braces.", default=None)
    verbosity: int = arg("Print it only with this many -v.", default=0)

    def check(self) -> None:
        if self.msg is not _GREETING and self.var is not None:
            raise BadArgument("var", "`msg` and `var` exclude each other", "keep one")
        if self.var and "{{" in self.var.source:
            raise BadArgument(
                "var", "`var` is written without braces", "for a name in a variable, use lookup('vars', name)"
            )

    def run(self, host: Host) -> Result:
        if self.verbosity > host.verbosity:
            return {"skipped": True}
        message = as_tested({self.var.source: self.var.value} if self.var else self.msg)
        host.secrets.add_named(message)
        return {"msg": message}
