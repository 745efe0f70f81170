"""What a person does at the console."""

import subprocess
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

PANELS = ("profile", "recall", "relations", "predictions", "experiments")


def fragment_of(page):
    return parse_qs(urlsplit(page.evaluate("location.href")).fragment)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def all_panels_become(page, state):
    for panel in PANELS:
        expect(page.locator(f"#{panel}")).to_have_attribute("data-state", state)


def run_copied(page, panel, folder, **variables):
    """Press the panel's button, and give what it copied and what bash prints for that."""
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(f"#{panel}-curl button").click()
    expect(page.locator(f"#{panel}-curl")).to_contain_text("Copied.")
    command = page.evaluate("navigator.clipboard.readText()")
    env = {"PATH": "/usr/bin:/bin", **variables}
    return command, subprocess.check_output(["bash", "-ec", command], cwd=folder, env=env)
