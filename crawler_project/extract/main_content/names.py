"""What an element's tag, role, class and id say about it."""

import re
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

# A word that ends in * also matches longer words. `<x>` is a tag and `@x` an ARIA role.
# Authors name classes in English whatever the page's language; the common exceptions are listed.
_WORDS = {
    "nav": "<nav> @navigation @search @menu @menubar @toolbar",
    "dialog": "@dialog @alertdialog",
    "header": "<header> @banner",
    "footer": "<footer> @contentinfo",
    "aside": "<aside> @complementary",
    "main": "<main> @main",
    "article": "<article> @article",
    "section": "<section>",
    "chapter": "",  # see `_CHAPTER`
    "form": "<form> <fieldset> <label>",
    "button": "<button> @button btn button*",
    "figure": "<figure>",
    "caption": "<figcaption> caption* credit* copyright* bildunterschrift legende",
    "table": "<table>",
    "header_cell": "<th>",
    "list": "<ul> <ol> <dl>",
    "item": "<li> <dd> <dt>",
    "paragraph": "<p>",
    "quote": "<blockquote>",
    "listing": "<pre>",
    "h1": "<h1>",
    "h2": "<h2>",
    "minor_heading": "<h3> <h4> <h5> <h6>",
    "bold": "<b> <strong>",
    "italic": "<i> <em> <small> <cite>",
    "details": "<details> @tabpanel accordion* faq* collaps* tabpanel",
    "menu_name": "nav navi navbar navigation navheader navfooter navlinks topnav mainnav sitenav "
    "subnav globalnav menu menubar topmenu mainmenu submenu searchmenu megamenu toolbar skip",
    "pager_name": "breadcrumb* pager pagination paging prev previous next",
    "header_name": "header masthead topbar tagline kopf",
    "logo_name": "logo branding sitetitle sitename",
    "footer_name": "footer* colophon fusszeile rodape",
    "sidebar_name": "sidebar* sphinxsidebar* aside rail seitenleiste marginal*",
    "widget_name": "widget* secondary side",
    "related_name": "related* relacionad* recommend* popular* trending similar upsell* crosssell* "
    "outbrain taboola yarpp crp recirc* verwandt* empfehl* mostread",
    "teaser_name": "teaser* more latest recent* readmore mehr weitere promo*",
    "share_name": "share* sharing social* sociable addthis addtoany shariff likes follow",
    "signup_name": "newsletter* subscri* signup optin mailchimp login paywall donat* cta",
    "consent_name": "cookie* consent* gdpr onetrust cmplz",
    "popup_name": "modal* popup* overlay drawer dropdown tooltip* flyout lightbox offcanvas",
    "ad_name": "ad ads advert* adsbygoogle sponsor* werbung anzeige publicidad* reklam*",
    "comment_name": "comment comments commentlist* commentform commentaire* kommentar* "
    "comentario* commenti disqus respond discussion* pingback* trackback*",
    "reply_name": "reply replies answer* message* thread* topic* forum* postbody bbcode",
    "review_name": "review* rating* testimonial*",
    "byline_name": "byline* author* autor* auteur bio vcard profile signature user username",
    "meta_name": "meta metadata postmeta* date datum dateline time timestamp published posted "
    "<time> tags categories keywords",
    "content_name": "content* inhalt contenu contenido main body text",
    "article_name": "article* artikel* post entry story hentry blog beitrag",
    "body_name": "articlebody prose richtext rte wysiwyg markdown bodytext description",
    "lead_name": "lead intro* standfirst subtitle subhead* summary abstract excerpt dek vorspann",
    "title_name": "title headline heading titel",
    "product_name": "product* sku spec specs specification*",
    "price_name": "price* preis* prix precio",
    "card_name": "card* tile* item grid result*",
    "filter_name": "filter* facet* sort* refine*",
    "slider_name": "carousel* slide* swiper slick gallery",
    "contents_name": "toc toctree",
    "hidden_name": "hidden hide sr visually screenreader mobile print",
}
KINDS = {kind: 1 << bit for bit, kind in enumerate(_WORDS)}

_EXACT = {word: KINDS[kind] for kind, words in _WORDS.items() for word in words.split()}
_PREFIXES = {word[:-1]: bit for word, bit in _EXACT.items() if word.endswith("*")}
_PREFIX = re.compile("|".join(sorted(_PREFIXES, key=len, reverse=True)))
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These say something about an element, not what it is: "has-sidebar", "tag-cookies", "md:hidden".
_DESCRIPTION = re.compile(r"\b(?:has|with|without|no|tag|category)[-_].+|^.*[\[:].*")
# How the generators of manuals mark a heading with the text under it, besides a bare `section`.
_CHAPTER = re.compile(r"section|(?:ref)?sect\d|chapter|appendix|refentry|index|glossary")
# Their id is made from their text: "Next steps" and "Cookies" are not a pager and a banner.
_NAMED_BY_TEXT = frozenset(("h1", "h2", "h3", "h4", "h5", "h6", "dt"))
_MAX_NAME = 200


class Name(NamedTuple):
    kinds: int
    words: tuple[str, ...]


def kinds(*names: str) -> int:
    """Return the bits of these kinds."""
    return sum(KINDS[name] for name in names)


HEADING = kinds("h1", "h2", "minor_heading")
# Around the content wherever they stand.
BOILERPLATE = kinds("nav", "dialog", "menu_name", "pager_name", "sidebar_name", "related_name")
BOILERPLATE |= kinds("share_name", "signup_name", "consent_name", "popup_name", "ad_name")
BOILERPLATE |= kinds("comment_name")
# Around the content, unless they are a part of an article or a section.
MARGIN = kinds(
    "header", "footer", "aside", "header_name", "logo_name", "footer_name", "widget_name"
)


def read_name(tag: str, attributes: dict[str, str | None]) -> Name:
    get = attributes.get
    classes = (get("class") or "")[:_MAX_NAME]
    if len(attributes) == bool(classes):
        return _read(tag, classes, "", "")
    other = get("itemprop") or ""
    if "id" in attributes and tag not in _NAMED_BY_TEXT and not _CHAPTER.fullmatch(classes):
        other = f"{get('id') or ''} {other}"
    return _read(tag, classes, other[:_MAX_NAME], (get("role") or "")[:_MAX_NAME])


@lru_cache(maxsize=10_000)
def _read(tag: str, classes: str, other: str, role: str) -> Name:
    is_chapter = bool(_CHAPTER.fullmatch(classes)) if classes else tag == "section"
    words: tuple[str, ...] = (f"<{tag}>", f"@{role}") if role else (f"<{tag}>",)
    found = _EXACT.get(words[0], 0) | _EXACT.get(words[-1], 0) | is_chapter * KINDS["chapter"]
    for token in f"{classes} {other} {tag if '-' in tag else ''}".split():
        name = _read_token(token)
        found |= name.kinds
        words += name.words
    return Name(found, words)


@lru_cache(maxsize=10_000)
def _read_token(token: str) -> Name:
    words = tuple(map(str.lower, _WORD.findall(_DESCRIPTION.sub("", token))))
    return Name(reduce(or_, map(_kind_of, words), 0), words)


def _kind_of(word: str) -> int:
    prefix = _PREFIX.match(word)
    return _EXACT.get(word) or (_PREFIXES[prefix[0]] if prefix else 0)
