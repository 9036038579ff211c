import base64
import http.client
import json
import os
import re
import ssl
import time
from contextlib import suppress
from typing import Any, Literal
from urllib import error, parse, request

from dshplay.api import Action, BadArgument, Duration, Host, Result, Secret, arg, as_tested

_MAX_BYTES = 16 << 20


class _Redirects(request.HTTPRedirectHandler):
    is_allowed = True

    def redirect_request(self, req: request.Request, *others: Any) -> request.Request | None:
        new = super().redirect_request(req, *others) if self.is_allowed else None
        if new and parse.urlsplit(new.full_url)[:2] != parse.urlsplit(req.full_url)[:2]:
            new.headers.clear()  # they may hold a key that is not for that server
        return new


class Uri(Action):
    """Make an HTTP request from the host. What came before it in the play is committed first.

    Its result has `status` (-1 if nothing answered), `url`, `redirected`, `elapsed`, `json`, each header in lower case,
    and `content` if asked for.

    ```yaml
    - uri: {url: "http://127.0.0.1:3080/__dsh_health"}
      register: health
      until: health.status == 200
      retries: 10
    ```
    """

    url: str = arg("An http or https address.")
    method: str = arg("The method.", default="GET")
    headers: dict[str, str] = arg("More headers. They do not follow a redirect to another server.", default={})
    body: object = arg("What to send.", default=None)
    body_format: Literal["raw", "json", "form-urlencoded"] = arg("How to encode `body`.", default="raw")
    status_code: list[str] = arg("The statuses that count as success.", default=["200"])
    return_content: bool = arg("Keep the answer's text, up to 16 MiB.", default=False)
    follow_redirects: Literal["safe", "none"] = arg("`safe` follows those of GET and HEAD.", default="safe")
    url_username: str | None = arg("For basic authentication.", default=None, aliases=("user",))
    url_password: Secret | None = arg("For basic authentication.", default=None, aliases=("password",))
    force_basic_auth: bool = arg("Send those at once, not only when asked.", default=False)
    validate_certs: bool = arg("Check the server's certificate.", default=True)
    use_proxy: bool = arg("Use the proxy that the environment names.", default=True)
    timeout: Duration = arg("How long the server may be silent.", default=Duration(30))

    def check(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise BadArgument("url", "this is no http or https address", "start it with https://")
        for status in (each for each in self._statuses() if not re.fullmatch(r"\d{3}|-1", each)):
            raise BadArgument("status_code", f"'{status}' is no status", "write a list such as [200, 201]")
        for name, value in self.headers.items():
            # Python's own message would quote the value.
            if not re.fullmatch(r"[^\0\r\n\u0100-\U0010ffff]*", value):
                raise BadArgument("headers", f"the header {name} holds a line break or is not Latin-1", "add `| trim`")

    def _statuses(self) -> list[str]:
        return [status.strip() for each in self.status_code for status in each.split(",")]

    def _address_and_login(self) -> tuple[str, str | None, str]:
        """The address without a user and password, and those from it or from their own arguments."""
        parts = parse.urlsplit(self.url)
        if parts.username is None:
            return self.url, self.url_username, self.url_password or ""
        address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        if self.url_username:
            return address, self.url_username, self.url_password or ""
        return address, parse.unquote(parts.username), parse.unquote(parts.password or "")

    def _request(self, host: Host) -> request.Request:
        body, headers = as_tested(self.body), {}
        if self.body_format != "raw":
            is_json = self.body_format == "json"
            headers["Content-Type"] = "application/json" if is_json else "application/x-www-form-urlencoded"
            if body is not None and not isinstance(body, str):
                body = json.dumps(body) if is_json else parse.urlencode(body, doseq=True)
        address, user, password = self._address_and_login()
        if user:
            login = base64.b64encode(f"{user}:{password}".encode()).decode()
            host.secrets.add(login)
            headers |= {"Authorization": f"Basic {login}"} if self.force_basic_auth else {}
        data = None if body is None else str(body).encode()
        return request.Request(address, data, headers | self.headers, method=self.method.upper())

    def _opener(self, host: Host) -> request.OpenerDirector:
        address, user, password = self._address_and_login()
        context, redirects = ssl.create_default_context(), _Redirects()
        logins = request.HTTPPasswordMgrWithDefaultRealm()
        if not self.validate_certs:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        redirects.is_allowed = self.follow_redirects == "safe" and self.method.upper() in ("GET", "HEAD")
        if user:
            logins.add_password(None, address, user, password)
        variables = {name.lower(): value for name, value in {**os.environ, **host.environment}.items()}
        proxies = {
            each: variables[f"{each}_proxy"] for each in ("http", "https", "no") if variables.get(f"{each}_proxy")
        }
        is_direct = not self.use_proxy or request.proxy_bypass_environment(parse.urlsplit(address).netloc, proxies)  # type: ignore[attr-defined]
        proxy = request.ProxyHandler({} if is_direct else proxies)
        return request.build_opener(
            request.HTTPSHandler(context=context), redirects, proxy, request.HTTPBasicAuthHandler(logins)
        )

    def run(self, host: Host) -> Result:
        start = time.monotonic()
        try:
            result = self._answer(host)
        except (OSError, ValueError, http.client.HTTPException) as why:
            result = {"status": -1, "content": "", "redirected": False, "msg": f"the request failed: {why}"}
        failed = str(result["status"]) not in self._statuses()
        return result | {"changed": False, "failed": failed, "elapsed": int(time.monotonic() - start)}

    def _answer(self, host: Host) -> Result:
        sent = self._request(host)
        try:
            answer = self._opener(host).open(sent, timeout=self.timeout)
        except error.HTTPError as refusal:
            answer = refusal
        with answer:
            text = answer.read(_MAX_BYTES).decode(errors="replace")
        result = {name.lower().replace("-", "_"): value for name, value in answer.headers.items()}
        with suppress(ValueError, RecursionError):
            result |= {"json": json.loads(text)} if "json" in result.get("content_type", "") else {}
        host.secrets.add_named(result)
        result |= {"location": parse.urljoin(answer.url, result["location"])} if "location" in result else {}
        result |= {"content": text} if self.return_content else {}
        result |= {"url": answer.url, "redirected": answer.url != sent.full_url}
        return result | {"status": answer.status, "msg": f"the status is {answer.status}"}
