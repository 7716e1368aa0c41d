"""The session that all workers share: who logs in, what came of it, and what `--cookies` gave."""

import json
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass

from crawler_project.frontier.shard import Argument, Shard
from crawler_project.model.browser import Storage
from crawler_project.rules import urls
from crawler_project.rules.walls import MOST_WITNESSES, Look
from crawler_project.seeds.cookie_file import SiteState


@dataclass(frozen=True)
class SessionState:
    number: int
    # When the last login was, by Redis's clock; 0 if there was none.
    logged_in_at: float
    # How many logins in a row were made without a witness to the end of the session.
    blind_logins: int
    # Why the site refused the login. While this is set, nobody tries again.
    refusal: str


class SharedSession:
    """Every method waits for Redis, and is safe to repeat."""

    def __init__(self, home: Shard) -> None:
        self._home = home

    def read(self) -> SessionState:
        names = "session", "logged_in_at", "blind_logins", "login_refusal"
        *numbers, refusal = self._home.command("HMGET", "meta", *names)
        number, at, blind = (int(float(each or 0)) for each in numbers)
        return SessionState(number, at / 1000, blind, (refusal or b"").decode())

    def lock(self, worker: str, seconds: float) -> bool:
        """Get or renew the right to log in. With 0 seconds, give it back."""
        return bool(self._home.run("lock", "login", worker, int(seconds * 1000)) >= 0)

    def begin(self, ended: int, sites: Mapping[str, SiteState], blind_logins: int) -> None:
        flat: list[Argument] = []
        for key, site in sites.items():
            flat += key, *_packed(site)
        self._home.run("logged_in", ended, blind_logins, len(sites), *flat, durable=True)

    def refuse(self, why: str) -> None:
        self._home.run("set", "login_refusal", why, durable=True)

    def allow_another_try(self) -> None:
        self.refuse("")

    def forget_login(self) -> None:
        """Make the workers log in anew, as another user or to another site."""
        self._home.run("set", "login_refusal", "", "logged_in_at", 0, "blind_logins", 0)
        self._drop("witness ")

    def give(self, sites: Mapping[str, SiteState]) -> None:
        """Keep a cookie file's content until the crawl comes to each site."""
        self._drop("given ", but=sites)
        for key, site in sites.items():
            content = "\n".join(_packed(site))
            mark = urls.fingerprint(content).hex()
            self._home.run("session", f"given {key}", f"{mark}\n{content}")

    def take(self, key: str) -> None:
        self._home.run("take_cookies", key)

    def keep_only(self, keys: Collection[str]) -> bool:
        """Drop what was given for other sites. Return whether these sites have or had any."""
        self._drop("given ", but=keys)
        return any(key in keys for key in (*self._names("given "), *self._names("taken ")))

    def storage(self) -> Storage:
        return {
            k: v for site in self._values("storage ").values() for k, v in json.loads(site).items()
        }

    def witnesses(self) -> dict[str, Look]:
        found = (json.loads(each) for each in self._values("witness ").values())
        return {url: Look(*look) for url, *look in found}

    def add_witness(self, key: str, url: str, look: Look, always: bool = False) -> None:
        known = self._names("witness ")
        if always or (key not in known and len(known) < MOST_WITNESSES):
            self._home.run("session", f"witness {key}", json.dumps([url, *astuple(look)]))

    def drop_witness(self, url: str) -> None:
        for key, value in self._values("witness ").items():
            if json.loads(value)[0] == url:
                self._home.run("session", f"witness {key}", "")

    def _names(self, prefix: str) -> list[str]:
        names = (name.decode() for name in self._home.command("HKEYS", "session"))
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def _values(self, prefix: str) -> dict[str, bytes]:
        names = self._names(prefix)
        fields = [prefix + name for name in names]
        values = self._home.command("HMGET", "session", *fields) if fields else []
        return {name: value for name, value in zip(names, values, strict=True) if value}

    def _drop(self, prefix: str, but: Collection[str] = ()) -> None:
        if names := [prefix + name for name in self._names(prefix) if name not in but]:
            self._home.command("HDEL", "session", *names)


def _packed(site: SiteState) -> tuple[str, str]:
    storage = json.dumps(site.storage) if site.storage else ""
    return storage, "\n".join(cookie.line() for cookie in site.cookies)
