"""diffjax review BEFORE_FOLDER AFTER_FOLDER --output=pairs.csv [--workdir=RUN] [--port=8000]
diffjax review --data=TABLE --output=pairs.csv [--workdir=RUN] [--port=8000]

Serves a page on which you caption pairs, train on them, and correct the model's suggestions.
Every edit goes into --output, which `diffjax train` reads. The same command goes on with it.

Examples:
  diffjax review last_week/ this_week/ --output=pairs.csv
  diffjax review --data=pairs.csv --output=pairs.csv --workdir=runs/first
  diffjax review 2019/ 2024/ --output=pairs.csv --bands=4,3,2 --train_flags='--steps=2000'
"""

import functools
import gc
import logging
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.listening import access_of, add_listening, announce
from diffjax.cli.parser import Parser
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.pairs import TableLayout, table_file
from diffjax.errors import DataError, SettingsError
from diffjax.inference.describing.endpoint import Endpoint
from diffjax.options import options_of
from diffjax.runs.hub import run_or_download
from diffjax.server.review.listing import folder_listing
from diffjax.server.review.session import Session
from diffjax.server.review.store import Store
from diffjax.server.review.table_paths import TablePaths
from diffjax.server.review.worker import Worker
from diffjax.server.review.worker_config import WorkerConfig

logger = logging.getLogger(__name__)


def _parser() -> Parser:
    parser, table = Parser(__doc__), "A table in place of two folders"
    parser.add("output", "", "The .csv file that gets the captions.")
    parser.add("workdir", "", "The model that suggests captions. Empty: the last trained here.")
    parser.add("train_flags", "", "Flags for the page's `diffjax train`: '--model=diff --seed=1'.")
    parser.add("align", True, "Undo a camera's motion first. Left out: as in training.")
    parser.add("tile", 0, "Look at large scenes in squares of so many pixels.")
    parser.add("weights", "", "Without a model: DINOv2-small's weights. Empty: download them.")
    parser.add_settings(["bands", "value_range", "cache_dir"])
    parser.add(
        "endpoint", "", "Without a model: an OpenAI-compatible server that suggests captions."
    )
    parser.add("language_model", "", "The name of the model at --endpoint.")
    parser.add_trust()
    parser.add("data", "", "A table with the columns before and after; it may be --output.", table)
    parser.add_options((options_of(PairsConfig)[name] for name in TableLayout._fields), table)
    add_listening(parser)
    return parser


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    folders = parser.parse(arguments, required=["output"], most_positional=2)
    flags, access = parser.values, access_of(parser, shows_files=True)
    output = Path(flags.output).expanduser()
    if len(folders) != (0 if flags.data else 2):
        raise SettingsError("Give either two folders, BEFORE and AFTER, or --data=TABLE.")
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise SettingsError(f"--output={output} must be a file that ends in .csv.")
    config, train_flags = _worker_config(parser), _train_flags(flags.train_flags)
    train_flags += [f"--cache_dir={flags.cache_dir}"] * bool(flags.cache_dir)
    prepare = functools.partial(keep_compiled_programs, flags.cache_dir)
    worker_of = functools.partial(Worker, prepare=prepare)

    with ExitStack() as stack:
        listener = stack.enter_context(access.listen(flags.port))
        with _without_collection():
            from diffjax.server import web
            from diffjax.server.review.app import review_app

            store = stack.enter_context(_opened_store(parser, folders, output))
        session = stack.enter_context(Session(store, config, worker_of, train_flags).running())
        for note in store.notes:
            logger.warning("%s", note)
        news = f"Open {access.url(listener.getsockname()[1])} to review. Ctrl-C stops."
        web.run(web.Server(review_app(session, access)), listener, lambda: announce(news, access))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Searching a large table's rows for garbage, again and again, is a quarter of the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _opened_store(
    parser: Parser, folders: Sequence[str], output: Path
) -> AbstractContextManager[Store]:
    if folders:
        before, after = (Path(folder).expanduser() for folder in folders)
        return Store(output, folder_listing(before, after, TablePaths(output.parent))).opened()
    table = table_file(Path(parser.values.data).expanduser())
    layout = {k: v for k, v in parser.chosen_settings().items() if k in TableLayout._fields}
    if not table.exists():
        raise DataError(f"{table} does not exist. Point --data at a table of pairs.")
    if table.resolve() != output.resolve():
        return Store(output).opened(table, **layout)
    if layout:
        raise SettingsError(
            f"--{next(iter(layout))} is for a table that is only read. Name another --output, "
            "which gets a copy that needs no flag."
        )
    return Store(output).opened()


def _worker_config(parser: Parser) -> WorkerConfig:
    flags = parser.values
    if flags.endpoint and flags.workdir:
        raise SettingsError(
            "--endpoint suggests captions until there is a run; leave it or --workdir out."
        )
    config = WorkerConfig(
        run_or_download(flags.workdir).path.absolute() if flags.workdir else None,
        Path(flags.workdir).absolute().name if flags.workdir else flags.language_model,
        flags.trust_code,
        flags.bands,
        flags.value_range,
        flags.align if flags["align"].present else None,
        flags.tile,
        flags.weights,
        Endpoint(flags.endpoint, flags.language_model)
        if flags.endpoint or flags.language_model
        else None,
    )
    config.reading()
    if not config.fits_levels():
        raise SettingsError(
            f"{flags.workdir} was trained with other --bands or --value_range; leave those out."
        )
    return config


def _train_flags(text: str) -> list[str]:
    try:
        flags = shlex.split(text.replace("\\", "\\\\") if os.sep == "\\" else text)  # in paths
    except ValueError as error:
        raise SettingsError(f"--train_flags cannot be read: {error}.") from None
    if any(flag.partition("=")[0] in ("--data", "--workdir") for flag in flags):
        raise SettingsError("--train_flags takes neither --data nor --workdir; the page sets them.")
    return flags
