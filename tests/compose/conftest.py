import json
import os
import secrets
import shlex
import shutil
import subprocess

import pytest

from tests.compose.base_image import base_image, run
from tests.support.big_site import url_of
from tests.support.cluster import ROOT
from tests.support.redis_server import free_port

SITE = "site:8000"


def _compose_command():
    if named := os.environ.get("COMPOSE"):
        return shlex.split(named)
    if not shutil.which("docker"):
        pytest.fail("needs Docker")
    is_plugin = not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    return ["docker", "compose"] if is_plugin else ["docker-compose"]


class Project:
    """docker-compose.yml under a name and a port of its own, and a site on its network."""

    def __init__(self, command, image):
        self.name = "crawlertest" + secrets.token_hex(3)
        self.image = self.name
        self.network = f"{self.name}_default"
        self.port = free_port()
        self.api_port = free_port()
        self._command = [*command, "--project-name", self.name, "--file", "docker-compose.yml"]
        self._image = image
        self._environment = os.environ | {
            "CRAWLER_IMAGE": self.name,
            "PYTHON_IMAGE": image,
            "REDIS_IMAGE": image,
            "REDIS_PORT": str(self.port),
            "API_PORT": str(self.api_port),
            "CRAWL_API_TOKEN": "",
        }
        self._site = None
        self._earlier_requests = []

    def add_browser(self):
        self._command += "--file", "docker-compose.render.yml"
        self.image = f"{self.name}:render"

    def add_pool(self, **environment):
        self._command += "--profile", "pool"
        self._environment |= environment

    def compose(self, *arguments, typed=""):
        return run(*self._command, *arguments, cwd=ROOT, env=self._environment, input=typed)

    def crawler(self, *arguments):
        return self.compose("run", "--rm", "-T", "crawler", *arguments)

    def workers(self):
        return self.compose("ps", "-q", "worker").split()

    def start_site(self, pages, delay):
        """Return its URLs."""
        self.serve((ROOT / "tests/support/big_site.py").read_text(), pages, delay, SITE)
        return [url_of(page, [SITE]) for page in range(pages)]

    def serve(self, script, *arguments):
        where = "--network", self.network, "--hostname", "site", "--network-alias", "site"
        command = "python3", "-c", script, *arguments
        self._site = run("docker", "run", "--detach", *where, self._image, *command).strip()

    def site_is_ready(self):
        return run("docker", "logs", self._site).startswith("ready")

    def requests(self):
        latest = run("docker", "logs", self._site).split()[1:] if self._site else []
        return self._earlier_requests + latest

    def stop_site(self):
        if self._site:
            self._earlier_requests = self.requests()
            run("docker", "rm", "--force", self._site)
            self._site = None


def inspect(container):
    return json.loads(run("docker", "inspect", container))[0]


@pytest.fixture(scope="session")
def command():
    return _compose_command()


@pytest.fixture(scope="session")
def image(command):
    return base_image()


@pytest.fixture
def project(command, image):
    project = Project(command, image)
    yield project
    project.stop_site()
    print(project.compose("logs", "--no-color"))
    project.compose("--profile", "cli", "--profile", "pool", "down", "--volumes")
    run("docker", "tag", project.image, "crawler-test-cache")  # keeps the layers for the next build
    run("docker", "rmi", project.image)
