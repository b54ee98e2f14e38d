"""python -m experiments.untrained --data=FOLDER [--split=test] [--language_model=NAME]

Captions the posters without a run, and prints the share of their quoted words that it reads.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import diffjax
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from experiments.posters import Posters


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("data", "", "The folder of the posters.")
    parser.add("split", "test", "Which pairs.")
    parser.add("language_model", "", "Another SmolVLM.")
    parser.parse(arguments, required=["data"])
    flags, posters, shares = parser.values, Posters(), []
    keep_compiled_programs()
    captioner = diffjax.load(language_model=flags.language_model)
    for pair in posters.load(Path(flags.data, "pairs.csv")).splits[flags.split]:
        if "quoted_words" in posters.metrics(pair, ""):
            text = captioner.caption(pair.before, pair.after).text
            shares.append(posters.metrics(pair, text)["quoted_words"])
            print(f"{pair.id}: {pair.captions[0]}\n    {text}", flush=True)
    print(f"quoted words: {mean(shares):.3f}, over {len(shares)} pairs")


if __name__ == "__main__":
    run(main)
