"""The flags that `review` and `serve` share."""

import importlib.util
import os

from diffjax.cli.parser import Parser
from diffjax.errors import SettingsError
from diffjax.server.access import Access


def add_listening(parser: Parser) -> None:
    group = "Listening"
    parser.add("port", 8000, "The port; 0: any free one.", group)
    parser.add("host", "127.0.0.1", "The address. Any but loopback needs a token.", group)
    parser.add("token", "", "Empty: $DIFFJAX_TOKEN, or a new one where one is needed.", group)
    parser.add("allowed_hosts", "", "Further names of this server, as behind a proxy: a,b.", group)


def access_of(parser: Parser) -> Access:
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise SettingsError("This command needs the extra `server`: pip install '.[server]'")
    flags = parser.values
    token = flags.token or os.environ.get("DIFFJAX_TOKEN", "")
    return Access.of(flags.host, token, flags.allowed_hosts)
