"""diffjax export --workdir=RUN --output=FOLDER

Writes a run's best model as a small folder to share, with a model card and without your images,
captions or paths. `diffjax caption` and `diffjax.load` take it in place of a run.

Example:
  diffjax export --workdir=runs/first --output=site-captioner
"""

from collections.abc import Sequence

from diffjax.cli.parser import Parser


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The run's folder.")
    parser.add("output", "", "A folder that does not exist yet, or is empty.")
    parser.add("with_captions", False, "Let it hold training captions, which a few models need.")
    parser.add_trust()
    parser.parse(arguments, required=["workdir", "output"])
    flags = parser.values

    from diffjax.workflows.export import export

    options = {"with_captions": flags.with_captions, "trust_code": flags.trust_code}
    print(export(flags.workdir, flags.output, **options))
