"""Filling in a login form in a tab, as a person would."""

import json
from collections.abc import Mapping

from playwright.async_api import Locator, Page

from crawler_project.errors import printable
from crawler_project.model.browser import BadForm

_PASSWORD = "input[type=password i]:visible"
_TYPED = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i]):visible"
_SUBMIT = ":is(button:not([type=button i], [type=reset i]), input[type=submit i]):visible"
_BUTTON = ":is(button, [role=button], input[type=button i]):visible"
# The form of a field, or else the nearest element around it that has a button.
_AROUND = "xpath=ancestor::*[self::form or .//button or .//*[@role='button' or @type='submit']]"
_ACT_WITHIN_MS = 10_000


async def shows_password_field(page: Page) -> bool:
    return await page.locator(_PASSWORD).count() > 0


async def fill_in(page: Page, values: Mapping[str, str], is_first: bool) -> Locator | None:
    """Return the last field that was filled in, or None if the page has none of them."""
    has_password = await shows_password_field(page)
    area = page.locator("html")
    if has_password:
        forms = page.locator("form", has=page.locator(_PASSWORD))
        for form in await forms.all():
            if await form.locator(_PASSWORD).count() == 1:
                area = form
                break
    fields = {name: field for name in values if (field := await _field(area, name))}
    if has_password:
        await _add_unnamed(area, [name for name in values if name not in fields], fields, is_first)
    last = None
    for name, field in fields.items():
        kind = await field.evaluate("each => each.type", timeout=_ACT_WITHIN_MS)
        if kind in ("checkbox", "radio"):
            await field.check(timeout=_ACT_WITHIN_MS)
        elif kind.startswith("select"):
            await field.select_option(values[name], timeout=_ACT_WITHIN_MS)
        else:
            await field.fill(values[name], timeout=_ACT_WITHIN_MS)
            last = field
    if has_password and not await area.locator(_PASSWORD).first.input_value():
        raise BadForm("no --login-field names its password field")
    return area.locator(_PASSWORD).first if has_password else last


async def _field(area: Locator, name: str) -> Locator | None:
    quoted = json.dumps(name, ensure_ascii=False)
    for found in (
        area.locator(f":is(input, select, textarea):is([name={quoted}], [id={quoted}]):visible"),
        area.get_by_label(name, exact=True).and_(area.locator("input:visible")),
        area.get_by_placeholder(name, exact=True).and_(area.locator("input:visible")),
    ):
        if await found.count():
            return found.first
    return None


async def _add_unnamed(
    area: Locator, names: list[str], fields: dict[str, Locator], is_first: bool
) -> None:
    """Scripts often leave fields without names. A name and a password are still plain to see."""
    for name in names:
        found = area.locator(_PASSWORD if "pass" in name.lower() else _TYPED)
        if await found.count() == 1 and len(names) <= 2:
            fields[name] = found
        elif is_first:
            raise BadForm(f"its form has no field named {printable(name)}")


async def submit(field: Locator) -> None:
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
    if await button.count():
        await button.click(timeout=_ACT_WITHIN_MS, no_wait_after=True)
    else:
        await field.press("Enter", timeout=_ACT_WITHIN_MS, no_wait_after=True)
