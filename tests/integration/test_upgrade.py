import pytest
from support import CURRENT, OLDER
from support.live import Mix

BUNDLE = "- dsh_bundle: {name: demo, source: demo}\n"
UPGRADE = f"- dsh_runtime: {{version: {CURRENT}}}\n"


def start_older(live, more=""):
    live.site.version = OLDER
    live.start(more)
    live.site.write(
        live.site.home / "settings.yaml", "agent-default-model: {provider: deepseek-official, model: deepseek-flash}\n"
    )
    return live


def runs(live, version):
    return f"/{version}/" in live.status()["executable"] and live.status()["state"] == "online"


def test_an_upgrade_keeps_the_work_and_is_not_undone_by_a_later_failure(live):
    site = live.site
    start_older(live).session("stored")
    live.goal("goal")
    assert "backing up the sessions" in site.apply(UPGRADE + "- command: 'false'", rc=1).stderr
    assert runs(live, CURRENT)
    live.goes_on("goal")
    live.prompt("stored", "later")
    live.until(lambda: live.model.finished("later"))
    assert live.model.prompts("stored") == ["stored", "later"] and not live.model.cut
    assert list(site.home.glob(".dshplay/backups/*/sessions/*/stored/*"))

    assert "cannot read the newer session logs" in site.run("rollback").stdout
    assert runs(live, OLDER) and list(site.home.glob(".dshplay/set-aside/*/sessions/*/stored/*.v4.*"))
    live.goes_on("goal")


def test_what_the_new_release_breaks_is_found_first(live):
    site = live.site
    site.bundle("demo", engines={"dsh": "^0.1.5-rc.1"})
    before = start_older(live, BUNDLE + "- dsh_row: {id: code-runtime, disabled: false}").status()
    output = site.run("apply", site.playbook(UPGRADE), rc=1).output
    assert "this harness is 0.2.1-rc.2" in output and "no row has the id 'code-runtime'" in output
    assert live.status()["boot_id"] == before["boot_id"]


@pytest.mark.slow
def test_a_session_that_the_new_release_cannot_load_stops_the_upgrade(live):
    start_older(live).session("stored")
    live.settled()
    live.site.run("restart")
    (log,) = live.site.home.glob("sessions/*/stored/session*.jsonl*")
    log.write_bytes(log.read_bytes()[:40] + b"damage" * 50 + log.read_bytes()[400:])
    assert "in the trial boot" in live.site.run("apply", live.site.playbook(UPGRADE), rc=1).output
    assert runs(live, OLDER)


@pytest.mark.slow
def test_an_upgrade_that_fails_live_comes_back_with_its_data(live):
    live.site.bundle(
        "demo",
        code="""
        export const inject = ["sessionController"];
        export async function apply(ctx) {
          if (!process.execPath.includes("0.2.1") || !process.env.DSH_HOME.endsWith(".dsh")) return;
          await new Promise((done) => setTimeout(done, 500));
          await ctx.sessionController.resolveAgent("goal");
          throw new Error("only live");
        }
    """,
    )
    mix = Mix(start_older(live, BUNDLE))
    live.site.playbook(UPGRADE)
    output = live.while_draining("apply", "play.yml", rc=1)
    assert "only live" in output and runs(live, OLDER) and (live.site.home / "settings.yaml").exists()
    mix.check(clean=True)
