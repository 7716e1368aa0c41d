"""A crawl that did not see its site says so, and a sound one has no warning."""

import json

import pytest

from tests.support.site import Answer, links, redirect
from tests.worker.projects import warnings

PATHS = [f"/page/{n}" for n in range(20)]


def login_wall(hit):
    return f"Log in to see {hit.path}" if "login" in hit.path else redirect(f"/login?to={hit.path}")


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (Answer(status=403), "401, 403"),
        (Answer(status=401), "401, 403"),
        (lambda hit: f"<title>Just a moment...</title>{hit.at}", "challenge"),
        ("Please accept our cookies.", "the same page"),
        (redirect("/sorry"), "or redirect"),
        (login_wall, "or redirect"),
    ],
    ids=["403", "401", "challenge", "one page", "one redirect", "redirect with a way back"],
)
def test_host_that_turns_requests_away_is_reported_until_it_stops(cluster, site, answer, why):
    site.override = lambda hit: None if hit.path in ("/", "/robots.txt") else answer
    site.pages = {"/": links(*PATHS)} | {path: path for path in PATHS}
    cluster.run(site.url, "--strict", exits=3)
    (example,) = warnings(cluster)["blocked"].examples
    assert site.host in example
    assert why in example
    assert "Warning blocked (1)" in cluster.last.output

    site.override = None
    cluster.run("--again", "--strict")
    assert warnings(cluster) == {}


def test_seed_that_is_refused_is_a_warning_and_its_status_is_in_the_account(cluster, site):
    site.pages["/"] = Answer(status=403)
    cluster.run(site.url)
    assert "by HTTP status: 1 x 403" in cluster.last.output
    assert list(warnings(cluster)) == ["blocked"]


def test_sound_crawl_has_no_warning(cluster, site, make_site):
    outside = make_site("127.0.0.2")
    outside.override = lambda hit: Answer(status=403)
    members = [f"/members/{n}" for n in range(8)]
    moved = [f"/go?id={n}" for n in range(30)]
    site.pages = dict.fromkeys(members, Answer(status=403)) | dict.fromkeys(PATHS[:12], "No text")
    site.pages |= {path: redirect(path.replace("go", "item")) for path in moved}
    site.pages |= {path.replace("go", "item"): path for path in moved}
    viewed = {f"/doc/{n}": f"/view?path=/doc/{n}" for n in range(300)}
    site.pages |= {path: redirect(target) for path, target in viewed.items()}
    site.pages |= {target: path for path, target in viewed.items()}
    site.pages["/"] = links(*viewed, *members, *moved, *PATHS, outside.url, "/private")
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /private"
    cluster.run(site.url, "--external", "--strict")
    assert warnings(cluster) == {}


@pytest.mark.parametrize(
    ("robots", "front", "why"),
    [
        ("Disallow: /", "", "robots.txt disallows it"),
        ("Allow: /$\nDisallow: /", links("a"), "disallows all its links"),
        ("", '<meta name="robots" content="nofollow">' + links("a"), "says nofollow"),
        ("", Answer(links("a"), headers={"X-Robots-Tag": "none"}), "says nofollow"),
    ],
    ids=["seed", "links", "tag", "header"],
)
def test_robots_rule_that_ends_the_crawl_at_its_seed(cluster, site, robots, front, why):
    site.pages = {"/robots.txt": f"User-agent: *\n{robots}", "/": front}
    cluster.run(site.url, exits=0 if front else 1)
    assert why in warnings(cluster)["nofollow"].examples[0]
    assert "incomplete" in cluster.command("report", "--json", "--fail-on-broken", exits=3).stderr


def test_nofollow_outlasts_a_new_round_and_ends_with_a_sitemap(cluster, site):
    front = Answer('<meta name="robots" content="nofollow">' + links("a"), headers={"ETag": "1"})
    site.pages = {"/": lambda hit: Answer(status=304) if "if-none-match" in hit.headers else front}
    cluster.run(site.url, "--sitemaps", "--strict", exits=3)
    cluster.run("--again", "--strict", exits=3)
    site.pages |= {"/sitemap.xml": Answer(site.url + "a", headers={"Content-Type": "text/plain"})}
    cluster.run("--again", "--strict")


@pytest.mark.parametrize(
    ("flags", "exits"),
    [([], 0), (["--max-pages", 2], 3), (["--no-records"], 3), (None, 3)],
    ids=["whole", "max-pages", "no records", "never run"],
)
def test_audit_passes_only_a_site_that_it_saw(cluster, site, flags, exits):
    cluster.command("seed", site.grow_tree(5).url, "--audit", *flags or ())
    if flags is not None:
        cluster.command("run")
    cluster.command("report", "--json", "--fail-on-broken", exits=exits)
    cluster.command("report", "--json")


def test_audit_does_not_pass_a_wall(cluster, site):
    site.pages = dict.fromkeys(("/", *PATHS), "Please accept our cookies." + links(*PATHS))
    cluster.run(site.url, "--audit")
    done = cluster.command("report", "--json", "--fail-on-broken", exits=3)
    assert (json.loads(done.stdout)["broken"], "blocked" in done.stderr) == ([], True)


@pytest.mark.parametrize(
    ("command", "exits"),
    [
        ("status", 0),
        ("pause", 0),
        ("configure", 0),
        ("reset --yes", 0),
        ("export", 1),
        ("resume", 1),
    ],
)
def test_mistyped_name_lists_the_crawls_that_exist(cluster, command, exits):
    cluster.command("seed", "http://one.test/", "--name", "pottery")
    assert "'pottery'" in cluster.command(*command.split(), "--name", "potery", exits=exits).stderr
