"""The addresses that log a person in to a harness's page: the listener's own, and the one that browsers use."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import read_service
from dshplay.service.running_harnesses import running_harnesses
from dshplay.service.status import ask_if_there, login_url


def _public_roots(layout: Layout) -> Iterator[object]:
    """Look in each place where one can be set. An adopted unit, `args` or a row may hold it too."""
    service = read_service(layout)
    yield service and service.declared.get("public_url")
    for row in ask_if_there(layout, "rows") or ():
        if row.get("id") == "web-runtime" and isinstance(row.get("config"), dict):
            yield row["config"].get("publicUrl")
    for harness in running_harnesses(layout):
        yield from reversed(re.findall(r"\0--public-url[=\0]([^\0]+)", "\0".join(harness.arguments)))


def page_addresses(layout: Layout) -> dict[str, str]:
    local = login_url(layout)
    root = next((each for each in _public_roots(layout) if isinstance(each, str)), None)
    public = f"{root.removesuffix('/')}/?{urlsplit(local).query}" if root else local
    return {"url": public, "local_url": local}
