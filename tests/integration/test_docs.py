"""The manual's playbooks and commands are run as they stand."""

import re
import shlex
import sys

import pytest
from support import ROOT, free_port
from support.power import policy
from support.sshd import Sshd
from support.team_tasks import skill

PAGES = [*sorted(ROOT.glob("README*.md")), ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        (page, text)
        for page in PAGES
        for text in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))
    ]


PLAYBOOKS = {page.stem: text for page, text in blocks("yaml") if text.startswith("- hosts") and "tasks:" in text}


def test_links_lead_somewhere():
    for page in PAGES:
        for file, _, heading in (
            link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8"))
        ):
            assert (page.parent / file).exists(), (page, file)
            assert not heading or f"# {heading.replace('-', ' ')}\n" in (page.parent / file).read_text("utf-8").lower()


@pytest.mark.parametrize("page", PLAYBOOKS)
@pytest.mark.slow_but("README")
def test_a_playbook_converges(site, page):
    for _, module in blocks("python"):
        site.write(module.splitlines()[0].removeprefix("# "), module)
    skill(site, "review")
    on_loopback = re.sub(r"https://\w+\.example", "http://127.0.0.1:9", PLAYBOOKS[page])
    site.write("site.yml", on_loopback.replace("3080", str(free_port())))
    site.env |= {"DEEPSEEK_API_KEY": "any-key", "GATEWAY_API_KEY": "any-key"}
    site.home.mkdir()
    if "desktop" in PLAYBOOKS[page]:  # as the application would
        site.dump()
        site.profile.rename(site.profile.with_name("desktop"))
    assert [bool(site.run("apply", "site.yml", "--json").host["changed"]) for _ in range(2)] == [True, False]


def test_every_module_s_examples_are_valid_tasks(site):
    tasks = "".join(text for page, text in blocks("yaml") if page.stem == "modules")
    for name in ("files/team-notes-1.4.0.tgz", "files/notes.mjs", "AGENTS.md", "AGENTS.md.j2"):
        site.write(name, "text")
    skill(site, "review")
    site.env["DEEPSEEK_API_KEY"] = "any-key"
    site.playbook("- assert: {that: ['1 == 2']}\n" + tasks)
    assert site.run("apply", "play.yml", "--json", rc=1).statuses == ["failed"]  # all were checked before the first ran


@pytest.mark.slow
def test_every_command_works(live):
    site = live.site
    live.start(policy(live)).session("ID")
    sshd = Sshd(site.root / "sshd", {name: site.env[name] for name in ("HOME", "PATH", "DSHPLAY_STORE")})
    sshd.as_default(site)
    hosts = f"{{agent1.example: , agent2.example: }}, vars: {{ansible_python_interpreter: {sys.executable}}}"
    site.write("hosts.yml", f"agents: {{hosts: {hosts}}}")
    play = "- {hosts: 'all,localhost', tasks: [{dsh_runtime: {version: 0.2.1rc2}}, {dsh_row: {id: session-title, config: {fallbackMaxWords: 6}}, tags: rows}]}"
    site.write("site.yml", play)
    site.write("cordis.patch.yml", "[]\n")
    (site.project / "playbooks").symlink_to(ROOT / "playbooks")
    lines = [line for _, text in blocks("sh") for line in text.splitlines() if line.startswith("dshplay ")]
    assert len(lines) > 25
    try:
        for line in lines:
            words = [word.replace("~", str(site.user)) for word in shlex.split(line, comments=True)[1:]]
            # One would change this machine, and one needs the internet. Other tests apply both.
            elsewhere = "power-permission" in line or "github:" in line
            run = site.run(*words, *["--help"] * elsewhere, stdin="y\n", rc=None)
            assert run.rc in (0, 3 * ("--fail-on-drift" in line)), f"{line}\n{run.output}"
    finally:
        sshd.close()


def test_completion(site):
    def complete(line):
        site.env |= {"_DSHPLAY_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return site.run().stdout.split()

    assert complete("dshplay ro") == ["plain,rollback"] and complete("dshplay apply --di") == ["plain,--diff"]
    assert complete("dshplay doc dsh_ro") == ["plain,dsh_row"] and complete("dshplay apply -i h") == ["file,h"]
    assert complete("dshplay validate --ignore unch") == ["plain,unchecked"]
