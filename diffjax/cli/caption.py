"""diffjax caption --workdir=RUN BEFORE AFTER [--json] [--attention=OUT.png]
diffjax caption --workdir=RUN --data=pairs.csv [--json]

Describes the change between two images, or between those of every row of a table.
"""

import io
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from diffjax import atomic
from diffjax.cli.program import Parser, print_json
from diffjax.errors import DataError, SettingsError
from diffjax.images import check_images, load_image

_MOST_PROBLEMS_SHOWN = 20


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The run's folder.")
    parser.add("data", "", "A table with the columns before and after; prints a CSV.")
    parser.add("attention", "", "Draw where the model looked into this .png file.")
    parser.add("json", False, "Print JSON; for a table, in COCO's results format.")
    parser.add_settings(["cache_dir"])
    images = parser.parse(arguments, required=["workdir"], most_positional=2)
    flags = parser.values
    if len(images) != (0 if flags.data else 2):
        raise SettingsError("Give either two images, BEFORE and AFTER, or --data=pairs.csv.")
    if flags.data and flags.attention:
        raise SettingsError("--attention draws one pair; give BEFORE and AFTER in place of --data.")
    if flags.data:
        _caption_table(flags.workdir, flags.cache_dir, Path(flags.data).expanduser(), flags.json)
    else:
        _caption_pair(flags.workdir, flags.cache_dir, images, flags.attention, flags.json)


def _caption_pair(
    workdir: str, cache_dir: str, images: list[str], figure: str, as_json: bool
) -> None:
    output = Path(figure).expanduser()
    if figure and output.suffix.lower() != ".png":
        raise SettingsError(f"--attention={figure} must name a .png file.")
    before, after = (load_image(image) for image in images)
    if figure and output.exists() and any(output.samefile(image) for image in images):
        raise SettingsError(f"--attention={figure} would replace an input; name another file.")

    from diffjax.workflows.captioning import load

    caption = load(workdir, cache_dir=cache_dir).caption(before, after, attention=bool(figure))
    if figure:
        from diffjax.reports.overlay import attention_figure

        if caption.attention is None:
            raise SettingsError("The model of this run has no attention; leave --attention out.")
        content = io.BytesIO()
        attention_figure(before, after, caption).save(content, "PNG")
        atomic.write_bytes(output, content.getvalue())
    if as_json:
        print_json({"caption": caption.text})
    else:
        print(caption.text)


def _caption_table(workdir: str, cache_dir: str, table: Path, as_json: bool) -> None:
    from diffjax.datasets.pairs import read_uncaptioned
    from diffjax.files.tables import format_csv

    pairs = read_uncaptioned(table)
    images = [(pair.before, pair.after) for pair in pairs]
    if problems := check_images(image for both in images for image in both):
        lines = [f"  {image}: {problem}" for image, problem in problems.items()]
        heading = f"{len(lines)} images in {table} cannot be used; mend or remove their rows:"
        raise DataError("\n".join([heading, *lines[:_MOST_PROBLEMS_SHOWN]]))

    from diffjax.workflows.captioning import load

    captions = load(workdir, cache_dir=cache_dir).caption_many(images)
    rows = [
        {"image_id": pair.id, "before": str(pair.before), "after": str(pair.after)}
        | {"caption": caption.text}
        for pair, caption in zip(pairs, tqdm(captions, total=len(pairs), disable=None), strict=True)
    ]
    if as_json:
        print_json(rows)
    else:
        header = ["image_id", "before", "after", "caption"]
        print(format_csv(header, [list(row.values()) for row in rows]), end="")
