"""python -m experiments.shapes"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("shapes", __doc__)
