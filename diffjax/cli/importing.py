"""diffjax import --checkpoint=FILE --vocabulary=FILE --workdir=RUN [FLAGS]

Turns a checkpoint of the authors' code for DIRL + CCR or for the difference-attention transformer
into a run, which `evaluate` and `caption` take. docs/reproducing.md shows how to convert it to
safetensors first. Flags win over what the checkpoint shows, and over --preset=paper.

Example:
  diffjax import --checkpoint=dirl.safetensors --vocabulary=transformer_vocab.json
      --dataset=clevr_change --data=FOLDER --workdir=runs/released
"""

from collections.abc import Sequence
from pathlib import Path

from diffjax.cli.parser import Parser
from diffjax.cli.settings_flags import add_choices, add_general, add_parts


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("checkpoint", "", "The authors' state dictionary, as safetensors.")
    parser.add("vocabulary", "", "Their JSON file of each word's number.")
    parser.add("workdir", "", "The run's folder.")
    add_choices(parser)
    parser.peek(arguments)
    add_parts(parser, {"preset": "paper"} | parser.chosen_settings())
    add_general(parser)
    paths = ["checkpoint", "vocabulary", "workdir"]
    parser.parse(arguments, required=paths)
    checkpoint, vocabulary, workdir = (Path(getattr(parser.values, x)).expanduser() for x in paths)

    from diffjax.workflows.importing.run import import_checkpoint

    import_checkpoint(checkpoint, vocabulary, workdir, parser.chosen_settings())
    print(workdir)
