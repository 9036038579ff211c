"""An agent's command can hold a secret, and the keeper shows that command in many places."""

import json
import logging

import pytest
from support import eventually
from support.bench import job, report

from dshplay.errors import Problem
from dshplay.keeper.masking import HomeSecrets, MaskingFormatter

STORED, IN_ENV, SHAPED = "plain-words-from-the-store", "other-words-in-dot-env", "sk-" + "Zq7" * 12
IN_PATCH = "yet-more-words-in-a-row"
POLICY = {"power": {"commands": {"shutdown": ["true"]}}}


def store_secrets(bench):
    bench.layout.credentials.write_text(f"version: 1\nrefs:\n  GATEWAY_KEY: {STORED}\n")
    bench.layout.env.write_text(f"WIKI_TOKEN={IN_ENV}\n")
    bench.layout.home_patch.write_text(f"- id: gateway\n  config:\n    apiKey: {IN_PATCH}\n")


@pytest.mark.parametrize("secret", [STORED, IN_ENV, IN_PATCH, SHAPED])
def test_no_part_of_a_secret_in_a_job_s_command_is_shown(benches, caplog, secret):
    caplog.set_level(logging.INFO)
    bench, progress = benches(POLICY), []
    companion = bench.boot(report("s", jobs=[job("sleep 1")]))
    store_secrets(bench)
    # The second is cut in the middle of the secret.
    companion.report(report("s", jobs=[job(f"deploy {secret}"), job(f"{'x' * 66} {secret}", "terminal")]))
    eventually(lambda: "deploy" in str(bench.status()))
    with pytest.raises(Problem) as timeout:
        bench.drain(timeout=0.1, progress=progress.append)
    shown = [
        bench.ask("power", verb="arm"),
        bench.status()["sessions"],
        bench.ask("sighting"),
        progress,
        timeout.value.message,
        bench.drain(force=True),
        companion.ask("http", path="/power-task/state", body={}),
        companion.ask("http", path="/power-task/debug", body={}),
        caplog.text,
    ]
    for text in map(json.dumps, shown):
        assert "deploy ********" in text and secret[:8] not in text


def test_ignore_jobs_still_sees_the_whole_command(benches):
    bench = benches({"resume": {"ignore_jobs": [f"* {SHAPED} --watch"]}})
    bench.boot(report("s", jobs=[job(f"{'x' * 100} {SHAPED} --watch")]))
    assert bench.drain() == []


def test_every_line_of_the_log_is_masked(benches):
    bench = benches()
    store_secrets(bench)
    record = logging.makeLogRecord({"msg": "the companion says: %s", "args": (f"401 for {STORED} and {SHAPED}",)})
    assert MaskingFormatter(HomeSecrets(bench.layout)).format(record).endswith("401 for ******** and ********")
