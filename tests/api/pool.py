"""`crawler work` with a stub resolver, so that no name leads beyond loopback."""

import socket

from crawler_project.cli import main
from crawler_project.rules import addresses

# The one address that the guard takes for a public one.
PUBLIC = "127.0.0.9"


def stub_the_network():
    look_up, kind_of = socket.getaddrinfo, addresses.kind_of

    def resolve(name, *arguments, **named):
        if name.endswith(".test") or name == "localhost":
            name = PUBLIC if name.endswith("public.test") else "127.0.0.1"
        if not name.startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(name, *arguments, **named)

    socket.getaddrinfo = resolve
    addresses.kind_of = lambda address: None if address == PUBLIC else kind_of(address)


if __name__ == "__main__":
    stub_the_network()
    main()
