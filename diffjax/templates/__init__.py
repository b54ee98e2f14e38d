"""All HTML comes from the Jinja2 templates here, which escape every value that they are given."""

import base64
import functools
import hashlib
import re
from importlib import resources
from typing import TYPE_CHECKING, Any

from diffjax.errors import DiffjaxError

if TYPE_CHECKING:
    from jinja2 import Environment

SIGNATURE = "Written by diffjax report"


class JinjaMissingError(DiffjaxError):
    """A machine that only trains need not have Jinja2."""


def require_jinja() -> None:
    try:
        import jinja2
    except ImportError:
        raise JinjaMissingError("HTML pages need Jinja2: run `pip install jinja2`.") from None


def render(template: str, /, **values: Any) -> str:
    """A value that the template needs and does not find is a LookupError."""
    require_jinja()
    from jinja2 import UndefinedError

    try:
        return _environment().get_template(template).render(values)
    except UndefinedError as error:
        raise LookupError(str(error)) from error


@functools.cache
def _environment() -> "Environment":
    import jinja2

    found = jinja2.Environment(
        loader=jinja2.FunctionLoader(_unindented),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    found.globals.update(SIGNATURE=SIGNATURE, asset=_asset, zip=zip)
    found.filters.update(sha256=_sha256, formatted=format)
    return found


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _unindented(name: str) -> str:
    """Indentation would be repeated for every cell of a table."""
    return re.sub(r"(?m)^ +", "", _asset(name))


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
