"""Sites that never end, and sites that only look so.

A site is a function from a path and its query to a page: HTML, a pair of content type and
body, or None for a 404. `content` names the targets that a crawl must not miss.
"""

import random
from datetime import date, timedelta
from urllib.parse import quote, urlencode

from tests.support.site import links

TODAY = date(2026, 6, 15)
ENDLESS, FINITE = {}, {}


def endless(content, most):
    """Register a site that must end within `most` requests."""
    return lambda site: ENDLESS.setdefault(site.__name__, (site, set(content), most))[0]


def finite(content):
    return lambda site: FINITE.setdefault(site.__name__, (site, set(content)))[0]


def prose(seed, sentences=4):
    chance = random.Random(str(seed))

    def word():
        return "".join(chance.choice("bdfgklmnprstv") + chance.choice("aeiou") for _ in range(3))

    return "<p>" + " ".join(f"A {word()} is {word()} in the {word()}." for _ in range(sentences))


def token():
    return f"{random.getrandbits(64):016x}"


def page(title, *body):
    """With what changes on every request, as on real pages."""
    clock = f"<footer>Made in {random.random():.4f} s. Request {token()}.</footer>"
    counter = f'<img src="/count.gif?r={random.randrange(10**6)}" width=1 height=1>'
    script = f"<script>const nonce = '{prose(token())}'</script>"
    head = f"<title>{title}</title><h1>{title}</h1>"
    return "".join((head, *body, prose("terms"), clock, counter, script))


def article(path):
    return page(path, prose(path), links("/"))


def numbered(pattern, count):
    return [pattern.format(n) for n in range(count)]


FILTERS = {
    "colour": ["red", "blue", "green", "white"],
    "size": ["s", "m", "l"],
    "brand": ["acme", "plum", "quince", "birch", "elm"],
    "sort": ["name", "price", "newest"],
    "view": ["grid", "list"],
}


def _listing(chosen, number):
    """Return the items on a page of results, and whether there are more."""
    items = [
        n
        for n in range(200)
        if all(k in ("sort", "view") or FILTERS[k][n % len(FILTERS[k])] == v for k, v in chosen)
    ]
    random.Random(dict(chosen).get("sort", "")).shuffle(items)
    cards = (
        f'<a href="/item/{n}">Jug {n}</a> <b>{n * 3}.50</b>' for n in items[number * 10 :][:10]
    )
    return "".join(cards), len(items) > number * 10 + 10


def _refinements(chosen):
    others = [(k, v) for k, values in FILTERS.items() for v in values if (k, v) not in chosen]
    return [sorted({**dict(chosen), k: v}.items()) for k, v in others]


@endless(numbered("/item/{}", 200), 1000)
def filters_in_the_query(path, query):
    if path != "/":
        return article(path)
    number, chosen = int(query.pop("page", 0)), sorted(query.items())
    cards, has_more = _listing(chosen, number)
    targets = [*_refinements(chosen), *[[*chosen, ("page", number + 1)]] * has_more]
    title = "Shop: " + ", ".join(query.values())
    return page(title, links(*(f"/?{urlencode(each)}" for each in targets)), cards)


@endless(numbered("/item/{}", 200), 1000)
def filters_in_the_path(path, query):
    if path.startswith("/item/"):
        return article(path)
    chosen = [tuple(each.split("-")) for each in path.split("/")[2:] if each]
    number = int(query.get("page", 0))
    cards, has_more = _listing(chosen, number)
    targets = ["/shop/" + "/".join(map("-".join, each)) for each in _refinements(chosen)]
    return page("Shop", links(*targets, *[f"?page={number + 1}"] * has_more), cards)


@endless(numbered("/item/{}", 200) + numbered("/news?id={}", 300)[1:], 1400)
def filters_that_begin_when_the_host_is_only_sampled(path, query):
    if path.startswith(("/shop", "/item/")):
        return filters_in_the_path(path, query)
    number = int(query.get("id", 0))
    below = [f"/news?id={n}" for n in range(number * 4 + 1, min(number * 4 + 5, 300))]
    return article(number) + links(*below, *["/shop/"] * (number == 299))


@endless(numbered("/item/{}", 100), 600)
def filters_in_one_list(path, query):
    if path != "/":
        return article(path)
    chosen = [tag for tag in query.get("tags", "").split(",") if tag]
    tags = [tag for tag in FILTERS["brand"] + FILTERS["colour"] if tag not in chosen]
    targets = [f"/?tags={','.join([*chosen, tag])}" for tag in tags]
    return page(" + ".join(chosen), links(*targets, *numbered("/item/{}", 100)))


EVENTS = {TODAY + timedelta(days=n * 23 - 300): f"/event/{n}" for n in range(25)}


def _month(first, month_url, day_url):
    days = [day for n in range(31) if (day := first + timedelta(n)).month == first.month]
    others = [(first + timedelta(n)).replace(day=1) for n in (-364, -1, 31, 366)]
    events = [EVENTS[day] for day in days if day in EVENTS]
    return page(f"{first:%B %Y}", links(*map(month_url, others), *map(day_url, days), *events))


def _day(day, month_url, day_url):
    near = [day_url(day + timedelta(n)) for n in (-1, 1)]
    return page(f"{day:%A, %d %B %Y}", "No events.", links(month_url(day.replace(day=1)), *near))


@endless(EVENTS.values(), 1200)
def calendar_in_the_path(path, query):
    if path.startswith("/event/"):
        return article(path)
    urls = "/calendar/{:%Y/%m}/".format, "/calendar/{:%Y/%m/%d}/".format
    numbers = [int(each) for each in path.split("/")[2:] if each] or [TODAY.year, TODAY.month]
    return _day(date(*numbers), *urls) if numbers[2:] else _month(date(*numbers, 1), *urls)


@endless(EVENTS.values(), 1200)
def calendar_in_the_query(path, query):
    if path.startswith("/event/"):
        return article(path)
    if path == "/export":
        return "text/calendar", f"BEGIN:VCALENDAR\nX-FROM:{query['date']}\nUID:{token()}"
    urls = "/?view=month&date={}".format, "/?view=day&date={}".format
    day = date.fromisoformat(query.get("date", f"{TODAY:%Y-%m}-01"))
    shown = _day(day, *urls) if query.get("view") == "day" else _month(day, *urls)
    return shown + links(f"/export?date={day}")


@endless(EVENTS.values(), 1200)
def calendar_in_seconds(path, query):
    if path.startswith("/event/"):
        return article(path)
    epoch = date(1970, 1, 1)

    def url_for(name):
        return lambda day: f"/{name}.php?t={(day - epoch).days * 86400}"

    urls = url_for("month"), url_for("day")
    day = epoch + timedelta(seconds=int(query["t"])) if query else TODAY.replace(day=1)
    return _day(day, *urls) if path == "/day.php" else _month(day, *urls)


SECTIONS = ["about", "shop", "news", "team", "help", "jobs"]


@endless([], 400)
def new_session_in_every_path(path, query):
    name, session = path.split("/")[-1], token()
    logo = f'<img src="/s/{session}/logo.png">'
    return page(name, prose(name), logo, links(*(f"/s/{session}/{each}" for each in SECTIONS)))


@endless([], 400)
def new_session_in_every_query(path, query):
    session = token()
    return page(path, prose(path), links(*(f"/{each}?visit={session}" for each in SECTIONS)))


@endless(numbered("/post/{}", 60), 400)
def return_address_that_grows(path, query):
    here = quote(f"{path}?{urlencode(query)}")
    account = links(*(f"/{each}?next={here}" for each in ("login", "register", "reset")))
    if path == "/":
        return page("Blog", account, links(*numbered("/post/{}", 60)))
    if path.startswith("/post/"):
        return article(path) + account
    return page(path, f'<form><img src="/captcha/{random.random()}.png"></form>', account)


@endless([f"/{each}/" for each in SECTIONS], 400)
def relative_links_under_a_page_that_answers_everywhere(path, query):
    text = prose(path if path.strip("/") in SECTIONS else "")
    return page("Welcome", text, links(*(each + "/" for each in SECTIONS)))


@endless(numbered("/wiki/Kiln_{}", 200), 700)
def wiki_with_tools(path, query):
    title = query.get("title", path.split("/")[-1] or "Kiln_0")
    number = int(title[5:])
    tools = [f"action={each}" for each in ("edit", "history", "info", "print")]
    tools += [f"oldid={number + 1000}", f"action=history&offset={token()}"]
    others = [
        f"/wiki/Kiln_{n}" for n in (0, number * 3 + 1, number * 3 + 2, number * 3 + 3) if n < 200
    ]
    if path == "/w" and query.get("action", "print") != "print":
        return page(f"The {query['action']} of {title}", links(f"/w?title={title}&{tools[-1]}"))
    return page(title, prose(title), links(*(f"/w?title={title}&{t}" for t in tools[:-1]), *others))


@endless(numbered("/post/{}", 60), 200)
def reply_to_each_comment(path, query):
    if path == "/":
        return page("Blog", links(*numbered("/post/{}", 60)))
    first = int(path[6:]) * 10
    replies = links(*(f"{path}?answer={n}" for n in range(first, first + 10)))
    form = f"Reply to {_name(query['answer'])}" if query else "Reply"
    return f'<link rel=canonical href="{path}">{article(path)}<p>{form}</p>{replies}'


@finite(numbered("/post/{}", 700))
def long_pagination(path, query):
    number = int(query.get("page", 0))
    more = [f"/?page={number + 1}"] * (number < 699)
    return article(path) if path != "/" else page("Archive", links(f"/post/{number}", *more))


def _screw(number):
    return page(f"Screw {number}", f"Length: {number} mm")


@finite(numbered("/part/{}", 1200))
def thin_pages_in_a_long_pagination(path, query):
    if path.startswith("/part/"):
        return _screw(path[6:])
    number = int(path[6:] or 0)
    more = [f"/list/{number + 1}"] * (number < 599)
    return page("Parts", links(f"/part/{number * 2}", f"/part/{number * 2 + 1}", *more))


@finite(f"/parts/{a}/{b}" for a in range(30) for b in range(40))
def thin_pages_in_numbered_groups(path, query):
    _, *numbers = path.strip("/").split("/")
    if len(numbers) == 2:
        return _screw(" x ".join(numbers))
    below = [f"/parts/{'/'.join([*numbers, str(n)])}" for n in range(40 if numbers else 30)]
    return page("Parts", links(*below))


@finite(numbered("/?page=parts&id={}", 1000))
def thin_pages_in_the_query(path, query):
    if "id" in query:
        return _screw(query["id"]) + links(f"/?page=parts&id={max(int(query['id']) - 1, 0)}")
    return page(
        "Parts", links(*numbered("/?page=parts&id={}", 1000) if query else ["/?page=parts"])
    )


IDS = [f"/part/{random.Random(n).getrandbits(128):032x}" for n in range(600)]


@finite(IDS)
def thin_pages_with_random_ids(path, query):
    if path in IDS:
        return page("Screw", f"Length: {IDS.index(path)} mm")
    return page("Parts", links(*IDS if path == "/all" else ["/all"]))


@finite(numbered("/photo?n={}", 800))
def gallery(path, query):
    number = int(query.get("n", -1))
    near = [f"/photo?n={n}" for n in (number - 1, number + 1) if 0 <= n < 800]
    return page("Gallery", f'<img src="/large/{number}.jpg">', links(*near))


POSTS = {TODAY - timedelta(days): f"/post/{days}" for days in (2, 3, 250, 251, 600, 950)}


@finite(POSTS.values())
def archive_with_gaps(path, query):
    if path.startswith("/post/"):
        return article(path)
    day = date.fromisoformat(path[9:]) if path != "/" else TODAY
    earlier = [f"/archive/{day - timedelta(1)}"] * (day > min(POSTS))
    return page(str(day), links(*earlier, *filter(None, [POSTS.get(day)])))


@finite(numbered("/post/{}", 500)[450:])
def index_whose_first_entries_are_empty(path, query):
    if path.startswith("/post/"):
        return article(path)
    if query:
        number = int(query["issue"])
        return page("Issue", links(f"/post/{number}") if number >= 450 else "Not scanned yet.")
    return page("Issues", links(*numbered("?issue={}", 500) if path != "/" else ["/issues"]))


@finite(numbered("/{}", 1500)[1:])
def tree_without_text(path, query):
    number = int(path[1:] or 0)
    return links(*(f"/{n}" for n in range(number * 4 + 1, min(number * 4 + 5, 1500))))


@finite(f"/readings?day={TODAY - timedelta(n)}" for n in range(1, 700))
def tables_of_figures(path, query):
    day = date.fromisoformat(query.get("day", str(TODAY)))
    chance = random.Random(str(day))
    cells = "".join(f"<td>{chance.uniform(0, 5000):.2f}" for _ in range(24))
    earlier = [f"/readings?day={day - timedelta(1)}"] * ((TODAY - day).days < 699)
    return page("Readings", f"<table>{cells}</table>", links(*earlier))


@finite(numbered("/paper/{}/download", 300))
def files_behind_pages(path, query):
    if path.endswith("/download"):
        return "application/pdf", f"%PDF {path}"
    return page(path, links(*numbered("/paper/{}", 300) if path == "/" else [path + "/download"]))


def _name(seed):
    return prose(seed, 1)[5:21].replace(" is ", " ").title()


@finite(numbered("/people?id={}", 300))
def entries_that_show_only_what_their_list_did(path, query):
    if "id" in query:
        return page("Staff", _name(query["id"]))
    number = int(query.get("list", -1))
    people = range(max(number, 0) * 50, number * 50 + 50)
    entries = (f'<a href="/people?id={n}">{_name(n)}</a>' for n in people)
    return page("Staff", *entries, links(*[f"/people?list={number + 1}"] * (number < 5)))


@finite(f"/draws/2020/{month}/{day}" for month in range(1, 13) for day in range(1, 29))
def thin_pages_named_by_their_dates(path, query):
    below = {1: ["/draws/2020"], 2: range(1, 13), 3: range(1, 29)}.get(path.count("/"), ())
    targets = below if path == "/" else (f"{path}/{n}" for n in below)
    return page("Draws", links(*targets) if below else _name(path))


@finite(numbered("/item/{}/sizes", 100))
def tables_of_figures_with_units(path, query):
    if path.endswith("/sizes"):
        chance = random.Random(path)
        return page(
            "Sizes", "<table>", *(f"<td>{chance.uniform(1, 900):.2f} mm" for _ in range(14))
        )
    return page(path, links(*numbered("/item/{}", 100) if path == "/" else [path + "/sizes"]))


PICTURES = [
    '<img src="/blank.gif" data-lazy-src="/{name}.jpg">',
    '<img srcset="/{name}.jpg 2x">',
    '<img src="/media/{hash}/large.jpg">',
    '<img src="/picture.php?id={hash}">',
    '<div style="background: url(/{name}.jpg)"></div>',
    '<video><source src="/{name}.mp4"></video>',
    '<iframe src="https://films.test/embed/{name}"></iframe>',
    '<form><img src="/{name}.jpg"><a href="/"></a><a href="/"></a></form>',
]


@finite(f"/album?kind={kind}&photo={n}" for kind in range(len(PICTURES)) for n in range(60))
def galleries_in_other_markup(path, query):
    if "photo" in query:
        name = "{kind}-{photo}".format_map(query)
        digest = f"{random.Random(name).getrandbits(128):032x}"
        return page("Photo", PICTURES[int(query["kind"])].format(name=name, hash=digest))
    below = numbered(f"/album?kind={query['kind']}&photo={{}}", 60) if query else []
    return page("Album", links(*below or numbered("/album?kind={}", len(PICTURES))))


@finite(numbered("/?topic={}&page=2", 300))
def second_pages_in_chinese(path, query):
    chance = random.Random(str(query))
    text = "".join(chr(chance.randrange(0x4E00, 0x9000)) for _ in range(40))
    below = [f"/?topic={query['topic']}&page=2"] if query else numbered("/?topic={}", 300)
    return page("论坛", text, links(*below))
