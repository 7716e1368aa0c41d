"""Filling in a login form, and telling a wall from a page."""

import pytest

from crawler_project import WebCrawler
from crawler_project.extract.forms import fill_in
from crawler_project.extract.page import Page
from crawler_project.model.browser import BadForm
from crawler_project.model.http import Reply
from crawler_project.processing.walls import look_of
from tests.logins.members import Members
from tests.support.site import links, redirect
from tests.worker.projects import warnings

URL = "http://a.test/in"
FIELDS = "<input name=u><input type=PASSWORD name=p>"
FORM = f"<form method=post>{FIELDS}</form>"
NAME_FIRST = "<form method=post action=/login><input name=user><button>Next</button></form>"
EMAIL = "<form method=post><input type=email name=e><button>Next</button></form>"
NOTICE = "<p>This system is for authorised users only, and its use is monitored." * 10
TEXT = "<p>word " * 200
SCRIPT = "<script>location='/login'</script>"


def filled(html, values=(("u", "plum"), ("p", "é"))):
    return fill_in(Page(URL, html.encode(), "text/html"), dict(values))


@pytest.mark.parametrize(
    ("html", "body"),
    [
        (
            f"<form method=post>{FIELDS}<input name=mail><input type=password name=q></form>{FORM}",
            "",
        ),
        (f"<table><form method=post><tr><td>{FIELDS}<input type=hidden name=t value=1>", "t=1&"),
        (
            f"<form method=post id=f>{FIELDS}</form><input form=f type=hidden name=t value=1>",
            "t=1&",
        ),
        (
            f"<form method=post>{FIELDS}<select name=s><option>a<option selected>b</select>"
            "<input type=checkbox name=c><input type=checkbox name=d checked>"
            "<input name=e value=1 disabled><button type=button name=show></button></form>",
            "s=b&d=on&",
        ),
    ],
)
def test_form_is_sent_as_a_browser_sends_it(html, body):
    form = filled("<meta charset=utf-8>" + html)
    assert (form.url, form.body.decode()) == (URL, body + "u=plum&p=%C3%A9")


def test_form_keeps_its_encoding_and_its_type():
    assert filled("<meta charset=latin1>" + FORM).body.endswith(b"p=%E9")
    form = filled(FORM.replace("method", "enctype=multipart/form-data method"))
    assert b'name="u"\r\n\r\nplum\r\n--' + form.content_type.partition("=")[2].encode() in form.body


def test_form_that_asks_only_for_the_name_does_not_get_the_password():
    form = filled("<form method=post><input name=u></form>")
    assert (form.body, form.has_password) == (b"u=plum", False)


@pytest.mark.parametrize(
    ("html", "values", "message"),
    [
        (FORM, {"user": "plum", "p": "x"}, "has the fields u, p, and --login-field names user, p"),
        (FORM, {"u": "plum"}, "has the fields u, p"),
        (f"<form>{FIELDS}</form>", {"u": "plum", "p": "x"}, "not sent by POST"),
    ],
)
def test_login_that_cannot_work_is_not_tried(html, values, message):
    with pytest.raises(BadForm, match=message):
        filled(html, values)


@pytest.mark.parametrize(
    ("status", "content", "kind"),
    [
        (200, FORM, "form"),
        (200, f"<aside>{FORM}</aside>", "box"),
        pytest.param(200, "<h1>Plums</h1>" + TEXT + FORM, "box", id="article"),
        pytest.param(200, TEXT + FORM + links(*"abcdefghijk"), "box", id="text and links"),
        pytest.param(200, "<title>Login</title>" + TEXT * 9 + FORM, "box", id="long article"),
        pytest.param(200, FORM + TEXT, "form", id="notice"),
        pytest.param(200, "<h1>Acme</h1>" + NOTICE + FORM, "form", id="heading and notice"),
        pytest.param(200, "<h1>Anmelden | Acme</h1>" + TEXT + FORM, "form", id="login heading"),
        pytest.param(200, f"{FORM}<noscript><h1>Plums</h1>{TEXT}</noscript>", "box", id="noscript"),
        pytest.param(200, f"{FORM}<h1>Plums</h1><form>{TEXT}</form>", "box", id="posts in a form"),
        (200, NAME_FIRST, "form"),
        (200, "<title>Sign in to Acme</title>" + EMAIL, "form"),
        (200, EMAIL.replace("Next", "Log in"), "form"),
        (200, "<form><input name=x autocomplete='username webauthn'></form>", "form"),
        (200, f"<header>{NAME_FIRST}</header>", "box"),
        (200, "<title>Newsletter</title>" + EMAIL, "page"),
        (200, "<title>Login</title><form><input name=q></form>", "page"),
        (200, "<form action=/login/code><input name=code></form>", "page"),
        (200, SCRIPT, "wall"),
        (200, "<script>alert('Gone?'); top.location.href = '\\/in?to=' + here</script>", "wall"),
        (200, "<script>setTimeout(() => location.replace(`/login`), 9)</script>", "wall"),
        (200, "<body onload=\"window.location.assign('http://id.test/login')\">", "wall"),
        (200, "<script>if (!token) location='/login'</script>", "page"),
        (200, "<script>b.onclick = () => { location='/login' }</script>", "page"),
        (200, "<script>// location='/login'</script>", "page"),
        (200, "<script type=text/template>location='/login'</script>", "page"),
        (200, "<script>location='/news'</script>", "page"),
        (200, f"<nav>{FORM}</nav><form action=/logout method=post></form>", "member"),
        (200, FORM + "<a href=/logout>", "box"),
        (200, "<form><input type=password><input type=password></form>", "page"),
        (302, "/accounts/login/?next=/page", "wall"),
        (302, "/in?next=/page", "wall"),
        (302, "https://id.test/oauth2/v1/start?client=1", "wall"),
        (302, "/docs/auth/basics/", "refusal"),
        (200, "<meta http-equiv=refresh content='0; url=/login'>", "wall"),
        (301, "/page/", "other"),
        (401, "", "wall"),
        (500, FORM, "other"),
    ],
)
def test_looks(status, content, kind):
    headers = [("Content-Type", "text/html"), ("Location", content)]
    assert (
        look_of("http://a.test/page", Reply(status, headers, body=content.encode()), URL).kind
        == kind
    )


@pytest.mark.parametrize(
    "html", [FORM + NOTICE, NAME_FIRST, SCRIPT], ids=["notice", "name first", "script"]
)
def test_seed_that_is_a_wall_with_status_200_gets_a_warning(cluster, site, html):
    site.pages["/"] = html
    WebCrawler(1, redis_url=cluster.url).crawl(site.url)
    assert "login-wall" in warnings(cluster)


@pytest.mark.parametrize("wall", ["redirect", "401", "form", "all but the seed", "one page"])
def test_without_credentials_a_wall_gets_a_warning(cluster, site, wall):
    members = Members(site, 8, wall=wall if " " not in wall else "401")
    site.override = lambda hit: members.answer(hit) if wall != "redirect" else None
    if wall == "redirect":
        site.pages = {"/": redirect("/login?next=/"), "/login?next=/": "<div id=app></div>"}
    elif wall == "all but the seed":
        members.public.add("/")
    elif wall == "one page":
        members.public |= set(site.pages)
        site.pages["/"] += links("/account")
    WebCrawler(2, redis_url=cluster.url).crawl(site.url)
    assert ("login-wall" in warnings(cluster)) == (wall != "one page")
