"""python -m experiments.blocks"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("blocks", __doc__)
