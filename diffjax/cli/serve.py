"""diffjax serve [--workdir=RUN] [--port=8000] [--host=127.0.0.1]

Serves captions over HTTP, and a page to try them on. Without --workdir, they need no training.

  POST /v1/caption     the files `before` and `after` -> the JSON of `diffjax caption --json`
  GET  /healthz        200 once the model is loaded and compiled
  GET  /openapi.json   the description of both

Examples:
  diffjax serve --workdir=runs/first
  curl -F before=@monday.jpg -F after=@friday.jpg http://127.0.0.1:8000/v1/caption
"""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from diffjax.cli.listening import access_of, add_listening, announce
from diffjax.cli.parser import Parser
from diffjax.errors import SettingsError
from diffjax.options import options_of
from diffjax.settings.general import Decoding

if TYPE_CHECKING:
    from diffjax.server.model import WarmModel

logger = logging.getLogger(__name__)


def _parser() -> Parser:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The folder of a run or an export, or an export's name on the hub.")
    parser.add_endpoint()
    parser.add_comparison()
    parser.add("align", True, "Undo a camera's motion first. Left out: as in training.")
    parser.add("tile", 0, "Describe large scenes in squares of so many pixels.")
    parser.add("max_queue", 64, "With so many requests under way, others get 503.")
    parser.add("max_upload_mb", 50.0, "A larger request gets 413.")
    parser.add("max_megapixels", 128.0, "Of a pair's images, and of all large pairs under way.")
    parser.add_settings(["cache_dir"])
    parser.add_trust()
    add_listening(parser)
    parser.add_options(options_of(Decoding).values(), "Decoding, in place of the run's own")
    return parser


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    parser.parse(arguments)
    flags, access = parser.values, access_of(parser)
    if flags.max_queue < 1 or not (0 < flags.max_upload_mb < 1e6 and flags.max_megapixels > 0):
        raise SettingsError("--max_queue, --max_upload_mb and --max_megapixels must be over 0.")

    if flags["workdir"].present and not flags.workdir:  # as an unset shell variable leaves it
        raise SettingsError("--workdir is empty. Name a run, or leave the flag out.")

    from diffjax.server import web
    from diffjax.server.service import Service, service_app

    name = Path(flags.workdir).absolute().name if flags.workdir else "without training"
    service = Service(name, flags.max_queue, flags.max_upload_mb, flags.max_megapixels)
    server = web.Server(service_app(service, access))

    def start() -> "WarmModel":
        try:
            service.model = _warm_model(parser)
        except BaseException:
            server.stop()
            raise
        logger.info("The model is ready.")
        return service.model

    with access.listen(flags.port) as listener, ThreadPoolExecutor(1) as loader:
        url, loading = access.url(listener.getsockname()[1]), loader.submit(start)
        web.run(server, listener, lambda: announce(f"Serving at {url}", access))
    loading.result().close()


def _warm_model(parser: Parser) -> "WarmModel":
    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.inference.loading import load
    from diffjax.server.model import WarmModel

    flags = parser.values
    keep_compiled_programs(flags.cache_dir)
    options = {"language_model": flags.language_model, "trust_code": flags.trust_code}
    options |= {"weights": flags.weights, "threshold": flags.threshold}
    captioner = load(
        flags.workdir or None, endpoint=flags.endpoint, **options, **parser.chosen_settings()
    )
    align = flags.align if flags["align"].present else None
    return WarmModel(captioner, align, flags.tile)
