"""The harness's page in Chromium, used as a person would use it."""

import os
import re
import subprocess
from functools import cache

from playwright.sync_api import expect

from dshplay import store
from dshplay.service.status import login_url
from support import tool

AXE = "axe-core@4.14.2"
SCREENS = {
    "phone": {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True},
    "desktop": {"viewport": {"width": 1280, "height": 720}},
}
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)
# A harness greets only its first visitor, with a dialog.
_GREETED = set()

_CUT_OFF = """() => [...document.querySelectorAll(".dshplay-sections, .dshplay-notice, .dshplay-pause")]
  .filter((each) => {
    const { left, top, right, bottom } = each.getBoundingClientRect();
    const isOutside = left < 0 || top < 0 || right > innerWidth || bottom > innerHeight;
    return isOutside || each.scrollWidth > each.clientWidth + 1;
  }).map((each) => each.className)"""
_SERIOUS = """async () => {
  const fades = document.getAnimations().filter((each) => each.effect.getComputedTiming().endTime < 1000);
  await Promise.allSettled(fades.map((each) => each.finished));
  const { violations } = await axe.run(".dshplay", { resultTypes: ["violations"] });
  return violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}: ${failureSummary}`));
}"""
# Code, other programs' output, the folded original and quoted titles are not ours to translate.
_OWN_WORDS = """() => [...document.querySelectorAll(".dshplay")].map((each) => {
  const copy = each.cloneNode(true);
  for (const other of copy.querySelectorAll("code, samp, kbd, .dshplay-title")) other.remove();
  return [copy.textContent, ...[...copy.querySelectorAll("[aria-label]")].map((named) => named.ariaLabel)].join(" ");
}).join(" ").replace(/“.*?”/g, "")"""


@cache
def _axe_source():
    def build(directory):
        options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", directory]
        subprocess.run([tool("npm"), "install", *options, AXE], check=True)

    directory = store.provide(f"tools/{AXE.replace('@', '-')}-for-tests", build)
    return (directory / "node_modules" / "axe-core" / "axe.min.js").read_text("utf-8")


class Page:
    def __init__(self, browser, live, screen, locale="en-US"):
        self.live, self.screen, self.is_thorough = live, screen, False
        self.context = browser.new_context(locale=locale, **SCREENS[screen])
        self.context.set_default_timeout(PATIENCE_MS)
        self.tab = tab = self.context.new_page()
        self.loads, self.errors = [], []
        tab.on("load", self._note_load)
        tab.on("pageerror", lambda error: "__dshplay" in (error.stack or "") and self.errors.append(error.stack))
        # With only loopback up, the browser says that it is offline, and the harness believes it.
        tab.add_init_script("Object.defineProperty(navigator, 'onLine', {get: () => true})")
        self.dot, self.power_icon = (tab.locator(f".dshplay-{each}-opener").first for each in ("harness", "power"))
        self.panel, self.pause_note = tab.locator(".dshplay-panel"), tab.locator(".dshplay-pause")
        self.notices, self.countdown = tab.locator(".dshplay-notice"), tab.locator(".dshplay-notice[data-phase]")
        self.composer = tab.locator("[contenteditable=true][role=textbox]")

    def _note_load(self, tab):
        self.loads.append(tab.url)

    def log_in(self):
        self.tab.goto(login_url(self.live.layout))
        if self.live not in _GREETED:
            self.tab.get_by_role("dialog").get_by_role("button").last.click()
            expect(self.tab.get_by_role("dialog")).to_have_count(0)
            _GREETED.add(self.live)
        self.shows_state("online")
        return self

    def press(self, element):
        element.tap() if self.screen == "phone" else element.click()

    def press_button(self, within, name):
        self.press(within.get_by_role("button", name=name, exact=True))

    def shows_state(self, state):
        expect(self.dot).to_have_attribute("data-state", state)

    def shows_power(self, state):
        expect(self.power_icon).to_have_attribute("data-state", state)

    def go_to(self, place):
        """Presses something in the sidebar, which a phone has to unfold."""
        if self.screen == "phone":
            self.press_button(self.tab, "Open sidebar")
        self.press(place)
        if self.screen == "phone":
            self.press_button(self.tab, "Collapse sidebar")
            expect(self.tab.locator("[data-place=rail]")).to_be_visible()

    def open_session(self):
        if not self.tab.get_by_role("tab", name="Chat").is_visible():
            self.go_to(self.tab.get_by_role("treeitem", name="An answer").first)
        expect(self.tab.get_by_role("tab", name="Chat")).to_be_visible()

    def _check_fit(self):
        cut_off = self.tab.evaluate(_CUT_OFF)
        assert not cut_off, cut_off

    def inspect(self, scene, is_thorough=False):
        """Checks that our elements fit. A thorough look is in both themes and languages, and with axe-core.

        With SCREENSHOTS set to a directory, it also leaves a picture of each there.
        """
        tab, folder = self.tab, os.environ.get("SCREENSHOTS")
        self._check_fit()
        if not (is_thorough or self.is_thorough or folder):
            return
        if not tab.evaluate("'axe' in window"):
            tab.evaluate(_axe_source() + ";0")
        for language, word in (("zh-CN", "服务"), ("en", "Harness")):
            tab.evaluate("language => { document.documentElement.lang = language }", language)
            expect(self.dot).to_have_attribute("aria-label", re.compile(word))
            self._check_fit()
            words = tab.evaluate(_OWN_WORDS)
            assert language == "en" or not re.search("[A-Za-z]", words), words
            for theme in ("dark", "light"):
                tab.emulate_media(color_scheme=theme)
                expect(tab.locator("body[data-ds-dark-theme]")).to_have_count(int(theme == "dark"))
                # The language changes no colour, so each theme is judged in one.
                if (language == "en") == (theme == "light"):
                    serious = tab.evaluate(_SERIOUS)
                    assert not serious, serious
                if folder:
                    tab.screenshot(path=f"{folder}/{scene}.{self.screen}.{language}.{theme}.png", animations="disabled")
