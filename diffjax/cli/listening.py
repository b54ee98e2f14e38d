"""The flags that `review` and `serve` share."""

import contextlib
import importlib.util
import logging
import os
import stat
import sys

from diffjax.cli.parser import Parser
from diffjax.errors import SettingsError
from diffjax.server.access import Access

logger = logging.getLogger(__name__)


def add_listening(parser: Parser) -> None:
    group = "Listening"
    parser.add("port", 8000, "The port; 0: any free one.", group)
    parser.add("host", "127.0.0.1", "The address. Any but loopback needs a token.", group)
    parser.add("token", "", "Better set $DIFFJAX_TOKEN. Empty: a new one, if one is needed.", group)
    parser.add("allowed_hosts", "", "A proxy's names, which need a token: a,b:8443.", group)


def access_of(parser: Parser, shows_files: bool = False) -> Access:
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise SettingsError('This command needs the extra `server`: pip install ".[server]"')
    flags = parser.values
    if flags.token:
        logger.warning("Other users can read a command line. Set $DIFFJAX_TOKEN, not --token.")
    token = flags.token or os.environ.get("DIFFJAX_TOKEN", "")
    return Access.of(flags.host, token, flags.allowed_hosts, shows_files)


def announce(news: str, access: Access) -> None:
    """A log file that gets the token, such as a cluster job's, becomes its owner's alone."""
    with contextlib.suppress(OSError):  # Some outputs have no mode.
        output = sys.stdout.fileno()
        if access.token and os.name == "posix" and stat.S_ISREG(os.fstat(output).st_mode):
            os.fchmod(output, 0o600)
    print(news, flush=True)
