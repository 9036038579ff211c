"""`status` names the releases that a home has, and does not take a mistyped home for an idle one."""

import shutil


def test_a_home_that_does_not_exist_is_an_error(site):
    assert "there is no home at" in site.run("status", "--home", site.user / "mistyped", rc=1).stderr
    assert not (site.user / "mistyped").exists()


def test_the_harness_and_each_bundle_have_their_version(site):
    site.bundle("demo", "1.2.3")
    site.bundle("lost")
    bundles = "- dsh_bundle: {name: demo, source: demo}\n- dsh_bundle: {name: lost, source: lost}"
    site.apply(f"- dsh_runtime: {{version: {site.version}}}\n{bundles}")
    shutil.rmtree(site.profile / "node_modules/lost")
    status = site.run("status", "--json").host
    assert (status["version"], status["bundles"]) == ("0.2.1-rc.2", {"demo": "1.2.3", "lost": None})
    site.write(site.profile / "package.json", "{ broken")
    assert site.run("status", "--json").host["version"] == "0.2.1-rc.2"
