"""A dashboard's clients: plain HTTP, and the browser."""

from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

MARKUP = "<img src=x onerror='document.title=1'>"
CSRF = {"X-Crawler-Dashboard": "1"}


def fetch(url, path, method="GET", headers=None):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=20)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def request(dashboard, path, method="GET", headers=None):
    return fetch(dashboard.url, path, method, headers)[:2]


def find(browser, css):
    return browser.find_element(By.CSS_SELECTOR, css)


def wait_for(browser, css, text):
    WebDriverWait(browser, 30, 0.05).until(lambda _: text in find(browser, css).text)
