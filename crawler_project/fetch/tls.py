"""The TLS settings of the HTTP client: the ciphers that it offers and the authorities it trusts."""

import os
import ssl
from pathlib import Path

import certifi

# Browsers still offer these for TLS 1.2, and Python does not: CBC with SHA-1, and RSA key exchange.
_OLDER_CIPHERS = (
    "ECDHE-ECDSA-AES128-SHA",
    "ECDHE-RSA-AES128-SHA",
    "ECDHE-ECDSA-AES256-SHA",
    "ECDHE-RSA-AES256-SHA",
    "AES128-GCM-SHA256",
    "AES256-GCM-SHA384",
    "AES128-SHA256",
    "AES256-SHA256",
    "AES128-SHA",
    "AES256-SHA",
)
# Accepts servers from before RFC 5746, as browsers do. Python names it from 3.12 on.
_OP_LEGACY_SERVER_CONNECT = 0x4


def tls_context(insecure: bool) -> ssl.SSLContext:
    if insecure:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    else:
        context = ssl.create_default_context()
        # From Python 3.13 on, this refuses an authority that `openssl req -x509` has made.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not _has_authorities(context):
            context.load_verify_locations(certifi.where())
    context.options |= _OP_LEGACY_SERVER_CONNECT
    ciphers = dict.fromkeys((*(each["name"] for each in context.get_ciphers()), *_OLDER_CIPHERS))
    # Browsers offer no DHE. It goes last, because old servers have keys too short for OpenSSL.
    context.set_ciphers(":".join(sorted(ciphers, key=lambda name: name.startswith("DHE-"))))
    return context


def _has_authorities(context: ssl.SSLContext) -> bool:
    """OpenSSL loads its file of certificates at once, but those in its folders only as needed."""
    if context.cert_store_stats()["x509"]:
        return True
    paths = ssl.get_default_verify_paths()
    folders = os.environ.get(paths.openssl_capath_env, paths.openssl_capath).split(os.pathsep)
    return any(any(Path(folder).glob("????????.[0-9]")) for folder in folders if folder)
