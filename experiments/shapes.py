"""python -m experiments.shapes [--distractors=extreme] [--model=dirl]

A generated stand-in for CLEVR-Change (mild distractors) and CLEVR-DC (extreme). No download.
About 5 minutes on 2 cores, and 2 to 4 more for features. focus names the change type in
more than nine of ten test pairs; docs/results.md has the scores of all models.
"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("shapes", __doc__)
