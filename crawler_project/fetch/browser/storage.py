"""Gives a tab the session's localStorage, and reads it after a login."""

import json
import secrets

from playwright.async_api import CDPSession, Page

from crawler_project.model.browser import Storage

# The mark keeps a page that loads itself again from losing what it has stored meanwhile.
_RESTORE = """try {
  if (sessionStorage.__crawler !== %(mark)s) {
    sessionStorage.clear();
    localStorage.clear();
    sessionStorage.__crawler = %(mark)s;
    const entries = %(storage)s[location.origin] ?? {};
    for (const entry of Object.entries(entries)) localStorage.setItem(...entry);
  }
} catch {}"""


class TabStorage:
    def __init__(self, session: CDPSession) -> None:
        self._session = session
        self._script = ""

    async def give(self, storage: Storage | None) -> None:
        """Make the next page start with exactly this, whatever earlier pages have stored."""
        send = self._session.send
        if script := self._script:
            self._script = ""
            await send("Page.removeScriptToEvaluateOnNewDocument", {"identifier": script})
        if storage is not None:
            given = {"mark": json.dumps(secrets.token_hex(8)), "storage": json.dumps(storage)}
            added = await send(
                "Page.addScriptToEvaluateOnNewDocument", {"source": _RESTORE % given}
            )
            self._script = added["identifier"]


async def read(page: Page) -> Storage:
    origin, entries = await page.evaluate("[location.origin, Object.entries(localStorage)]")
    return {origin: dict(entries)} if entries else {}
