import asyncio
import shutil
import ssl

import certifi
import pytest

from crawler_project.fetch.budget import Budget
from crawler_project.fetch.client import Client, Listener
from crawler_project.fetch.tls import tls_context
from crawler_project.model.http import Fetch


@pytest.fixture
def error_from(tls_keys, make_site, monkeypatch, tmp_path):
    """Fetch from a new server, on a Python that has no store."""
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))

    async def get(ciphers=None, insecure=False):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if ciphers:
            tls.maximum_version = ssl.TLSVersion.TLSv1_2
            tls.set_ciphers(ciphers)
        tls.load_cert_chain(tls_keys / "site.pem", tls_keys / "site.key")
        fetch = Fetch(make_site(tls=tls).url, [], 30, 100, insecure, frozenset({"loopback"}))
        client = Client(Budget())
        reply = await client.get(fetch, Listener())
        await client.close()
        return reply.error and reply.error.code

    return lambda *arguments: asyncio.run(get(*arguments))


@pytest.mark.parametrize("insecure", [False, True])
@pytest.mark.parametrize("cipher", ["AES128-GCM-SHA256", "AES256-SHA", "ECDHE-RSA-AES128-SHA"])
def test_a_server_with_only_older_ciphers_is_reached(
    error_from, tls_keys, monkeypatch, cipher, insecure
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_keys / "trusted/ca.pem"))
    assert error_from(cipher, insecure) is None


@pytest.mark.parametrize("cipher", ["NULL-SHA256", "AECDH-AES128-SHA"])
def test_ciphers_without_secrecy_or_a_certificate_are_refused(error_from, cipher):
    assert error_from(f"{cipher}:@SECLEVEL=0", True) is not None


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_plain_openssl_authority_is_trusted_once_it_is_named(
    error_from, tls_keys, monkeypatch, variable
):
    assert error_from() == "tls"
    named = "trusted" if variable == "SSL_CERT_DIR" else "trusted/ca.pem"
    monkeypatch.setenv(variable, str(tls_keys / named))
    assert error_from() is None
    assert tls_context(False).cert_store_stats()["x509"] <= 1, "others are trusted too"


def test_a_python_without_a_store_trusts_certifis(error_from, tls_keys, monkeypatch, tmp_path):
    assert tls_context(False).cert_store_stats()["x509"] > 50
    bundle = shutil.copy(tls_keys / "trusted/ca.pem", tmp_path / "bundle.pem")
    monkeypatch.setattr(certifi, "where", lambda: bundle)
    assert error_from() is None
