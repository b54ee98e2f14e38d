"""python -m experiments.blocks_as_pairs --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

BLOCKS as a user would bring it: PNG files and a table, which the defaults for own pairs must learn
with no help. The boards are drawn by diffjax, and the true moves serve only for scoring.
"""

import io
from dataclasses import dataclass, replace
from pathlib import Path

from diffjax import atomic, option
from diffjax.cli.experiment import experiment
from diffjax.datasets.blocks.config import BlocksConfig
from diffjax.datasets.blocks.reader import read_blocks
from diffjax.datasets.config import DataConfig
from diffjax.datasets.pairs import read_pairs
from diffjax.files.delimited import format_csv
from diffjax.images import image_key, load_image
from diffjax.locations import cache_root
from diffjax.options import Values
from diffjax.records import Dataset, ImageRef, Pair

DATASET = "experiments.blocks_as_pairs:BlocksAsPairs"
RUNS: dict[str, Values] = {"tilted": {}, "top": dict(view="top")}
RUNS |= {f"{name}-focus": flags | dict(model="focus") for name, flags in RUNS.items()}
# Test scores, rounded from docs/results.md.
EXPECTED = {
    "tilted": dict(cider=1.9, target=0.96),
    "tilted-focus": dict(cider=1.9, target=0.97),
    "top-focus": dict(cider=2.0, target=1.0),
}


@dataclass(frozen=True)
class BlocksAsPairs(DataConfig):
    decisive_metrics = BlocksConfig.decisive_metrics

    view: str = option("tilted", "The camera.", choices=("tilted", "top"))

    def load(self, path: Path | None) -> Dataset:
        blocks = read_blocks(path, view=self.view, drawn=True)
        folder = cache_root() / "blocks-as-pairs"
        folder.mkdir(parents=True, exist_ok=True)

        def saved(board: ImageRef) -> str:
            name = f"{image_key(board)}.png"
            if not (folder / name).exists():
                load_image(board).save(content := io.BytesIO(), "PNG", compress_level=1)
                atomic.write_bytes(folder / name, content.getvalue())
            return name

        rows = [
            (pair.id, saved(pair.before), saved(pair.after), caption, split)
            for split, pairs in blocks.splits.items()
            for pair in pairs
            for caption in pair.captions
        ]
        table = folder / f"{self.view}.csv"
        atomic.write_text(table, format_csv(("id", "before", "after", "caption", "split"), rows))
        moves = {pair.id: pair.move for pairs in blocks.splits.values() for pair in pairs}
        splits = {
            split: [replace(pair, move=moves[pair.id]) for pair in pairs]
            for split, pairs in read_pairs(table).splits.items()
        }
        return Dataset("blocks_as_pairs", splits, blocks.provenance)

    def metrics(self, pair: Pair, caption: str) -> dict[str, float]:
        return BlocksConfig().metrics(pair, caption)


if __name__ == "__main__":
    experiment(DATASET, __doc__, RUNS, EXPECTED, name="blocks_as_pairs")
