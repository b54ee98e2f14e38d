"""python -m experiments.benchmark [--json] [--precision=bfloat16] [--only=dirl,resnet101]

Times training steps, decoding and feature extraction at the papers' sizes, on random inputs.
With --data=TABLE, it also times a default run on those pairs, phase by phase.
It needs about 7 GB; docs/performance.md has the figures.
"""

import functools

from diffjax.cli.benchmark import main
from diffjax.cli.program import run

if __name__ == "__main__":
    run(functools.partial(main, usage=__doc__))
