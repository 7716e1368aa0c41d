"""Real sites on loopback: manuals from Debian's packages, served by nginx."""

import contextlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import trustme

from benchmarks.rig.processes import Process, free_ports, wait_until
from benchmarks.rig.software import missing, program

# Not 127.0.0.1: a manual may link there, and not every crawler keeps to the seed's port.
ADDRESS = "127.77.0.1"
# A site of two pages, whose crawl is all start-up and shutdown.
TINY_SITE = "/tiny/first.html"


class Load(NamedTuple):
    title: str
    package: str
    folder: Path
    tls_and_gzip: bool = False
    directives: str = ""


_POSTGRESQL = "postgresql-doc-15", Path("/usr/share/doc/postgresql-doc-15/html")
LOADS = {
    "postgresql": Load("PostgreSQL manual", *_POSTGRESQL),
    "python": Load("Python manual", "python3.11-doc", Path("/usr/share/doc/python3.11/html")),
    "tls": Load("PostgreSQL manual with TLS and gzip", *_POSTGRESQL, tls_and_gzip=True),
}
_ADD_QUERIES = """
    sub_filter_once off; sub_filter '.html"' '.html?v=1"'; sub_filter '.html#' '.html?v=1#';
"""
ALL_LOADS = LOADS | {
    "queries": Load("PostgreSQL manual, a query in each link", *_POSTGRESQL, False, _ADD_QUERIES)
}

_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    types { text/html html; text/css css; text/javascript js; }
    default_type application/octet-stream;
    log_format hits '$msec $host $request_uri';
    access_log access.log hits;
    keepalive_requests 100000;
    ssl_certificate server.pem;
    ssl_certificate_key server.pem;
    ssl_protocols TLSv1.2 TLSv1.3;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    %s
}
"""
_SERVER = """
    server {
        listen %(listen)s;
        root %(root)s;
        gzip %(gzip)s;
        %(directives)s
        location = /robots.txt { return 200 "User-agent: *\\nDisallow: /private/\\n"; }
        location /tiny/ { return 200 '<title>Tiny</title><a href="second.html">Next</a>'; }
    }
"""


def nginx(folder: Path, names: list[str]) -> AbstractContextManager[tuple[dict[str, str], Path]]:
    return serving(folder, {name: ALL_LOADS[name] for name in names})


@contextlib.contextmanager
def serving(folder: Path, loads: dict[str, Load]) -> Iterator[tuple[dict[str, str], Path]]:
    """Yield the origin of each load, and the path of the access log."""
    origins, servers = {}, ""
    for (name, load), port in zip(loads.items(), free_ports(ADDRESS, len(loads)), strict=True):
        if not (load.folder / "index.html").exists():
            raise missing(load.folder, load.package)
        scheme, ssl, gzip = ("https", " ssl", "on") if load.tls_and_gzip else ("http", "", "off")
        origins[name] = f"{scheme}://{ADDRESS}:{port}"
        values = {"listen": f"{ADDRESS}:{port}{ssl}", "root": load.folder, "gzip": gzip}
        servers += _SERVER % (values | {"directives": load.directives})
    certificate = trustme.CA().issue_cert(ADDRESS)
    certificate.private_key_and_cert_chain_pem.write_to_path(os.fspath(folder / "server.pem"))
    (folder / "nginx.conf").write_text(_CONFIG % servers)
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with Process("nginx", command, folder) as process:
        wait_until((folder / "nginx.pid").exists, [process], 10)  # written once it listens
        yield origins, folder / "access.log"
