"""Filling in a login form in a tab, as a person would."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from playwright.async_api import Frame, Locator, Page
from playwright.async_api import TimeoutError as BrowserTimeout

from crawler_project.errors import printable
from crawler_project.model.browser import BadForm
from crawler_project.rules import urls
from crawler_project.rules.browser_requests import is_same_site
from crawler_project.rules.credentials import form_fitness

_PASSWORD = "input[type=password i]:visible"
_TYPED = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i]):visible"
# These count though they are not visible: styles often draw a label in place of the box.
_CHOICE = "input:is([type=radio i], [type=checkbox i])"
_SUBMIT = ":is(button:not([type=button i], [type=reset i]), input[type=submit i]):visible"
_BUTTON = ":is(button, [role=button], input[type=button i]):visible"
# The form of a field, or else the nearest element around it that has a button.
_AROUND = "xpath=ancestor::*[self::form or .//button or .//*[@role='button' or @type='submit']]"
_PASSWORD_NAME = re.compile("pass|pw", re.IGNORECASE)
_ACT_WITHIN_MS, _CLICK_WITHIN_MS = 10_000, 3000


class Filled(NamedTuple):
    last_field: Locator
    # Empty if the form asks only for a name.
    password: str


async def _frame_with_password(page: Page) -> Frame | None:
    """A frame of another site, such as an advertisement, never gets the password."""
    for frame in page.frames:
        is_own = frame is page.main_frame or (
            urls.is_http(frame.url) and is_same_site(frame.url, page.url)
        )
        if is_own and await frame.locator(_PASSWORD).count():
            return frame
    return None


async def shows_password_field(page: Page) -> bool:
    return await _frame_with_password(page) is not None


async def fill_in(page: Page, values: Mapping[str, str], is_first: bool) -> Filled | None:
    """Return None if the page has none of the fields."""
    frame = await _frame_with_password(page)
    area = await _login_form(frame, values) if frame else page.locator("html")
    fields = await _fields(area, values)
    if frame:
        await _add_unnamed(area, list(values), fields, is_first)
    last = None
    for name, field in fields.items():
        if await _set(field, name, values[name]):
            last = field
    if not frame:
        return Filled(last, "") if last else None
    field = area.locator(_PASSWORD).first
    if not (password := await field.input_value()):
        raise BadForm("no --login-field names its password field")
    return Filled(field, password)


async def _login_form(frame: Frame, values: Mapping[str, str]) -> Locator:
    rated = []
    for form in await frame.locator("form", has=frame.locator(_PASSWORD)).all():
        passwords, typed = await form.locator(_PASSWORD).count(), await form.locator(_TYPED).count()
        given = len(await _fields(form, values))
        rated.append((form_fitness(passwords, given, passwords + typed), form))
    return max(rated, key=lambda each: each[0])[1] if rated else frame.locator("html")


async def _fields(area: Locator, values: Mapping[str, str]) -> dict[str, Locator]:
    return {name: field for name in values if (field := await _field(area, name))}


async def _field(area: Locator, name: str) -> Locator | None:
    """The result has several elements if it is a group of radio buttons."""
    quoted = json.dumps(name, ensure_ascii=False)
    for found in (
        area.locator(f"{_CHOICE}[name={quoted}]"),
        area.locator(f":is(input, select, textarea):is([name={quoted}], [id={quoted}]):visible"),
        area.get_by_label(name, exact=True).and_(area.locator("input:visible")),
        area.get_by_placeholder(name, exact=True).and_(area.locator("input:visible")),
        area.locator(f"input[type=hidden i][name={quoted}]"),
    ):
        if await found.count():
            return found
    return None


async def _set(group: Locator, name: str, value: str) -> bool:
    """Return whether the value was typed."""
    field = group.first
    kind = await field.evaluate("each => each.type", timeout=_ACT_WITHIN_MS)
    if kind == "hidden":
        await field.evaluate("(each, value) => { each.value = value }", value)
    elif kind in ("checkbox", "radio"):
        offered = await group.evaluate_all("all => all.map(each => each.value)")
        if value in offered:
            field = group.nth(offered.index(value))
        elif len(offered) > 1:
            raise BadForm(printable(f"its field {name} takes one of {', '.join(offered)}"))
        await field.evaluate("each => each.checked || each.click()")
    elif kind.startswith("select"):
        await field.select_option(value, timeout=_ACT_WITHIN_MS)
    else:
        await field.fill(value, timeout=_ACT_WITHIN_MS)
        return True
    return False


async def _add_unnamed(
    area: Locator, names: list[str], fields: dict[str, Locator], is_first: bool
) -> None:
    """Scripts often leave fields without names. A name and a password are still plain to see."""
    for name in [name for name in names if name not in fields]:
        found = area.locator(_PASSWORD if _PASSWORD_NAME.search(name) else _TYPED)
        is_taken = any([await found.and_(each).count() for each in fields.values()])
        if await found.count() == 1 and not is_taken and (is_first or len(names) <= 2):
            fields[name] = found
        elif is_first:
            raise BadForm(f"its form has no field named {printable(name)}")


async def submit(field: Locator) -> None:
    field = field.first
    around = field.locator(_AROUND).last
    if await field.evaluate("each => Boolean(each.form)", timeout=_ACT_WITHIN_MS):
        around = field.locator("xpath=ancestor::form").last
    else:
        # The nearest button may only show the password.
        for each in reversed(await field.locator(_AROUND).all()):
            around = each
            if await each.locator(_TYPED).count():
                break
    buttons = around.locator(_SUBMIT)
    button = buttons.first if await buttons.count() else around.locator(_BUTTON).last
    if not await button.count():
        await field.press("Enter", timeout=_ACT_WITHIN_MS, no_wait_after=True)
        return
    try:
        await button.click(timeout=_CLICK_WITHIN_MS, trial=True)
    except BrowserTimeout:  # something covers it, such as a cookie banner
        await button.dispatch_event("click", timeout=_ACT_WITHIN_MS)
    else:
        await button.click(timeout=_ACT_WITHIN_MS, no_wait_after=True)
