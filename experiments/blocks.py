"""python -m experiments.blocks [--data=FOLDER] [--model=diff --heads=8] [--preset=paper]

BLOCKS: one block moves, and the caption is the instruction. Without --data, a generated world.
On 2 cores from an empty cache, with boards drawn by diffjax (docs/results.md has the scores):
  no flags                         about 3 minutes, test target above 0.9
  --data=FOLDER                    about 7 minutes, test CIDEr near 2
  --data=FOLDER --model=diff       about 10 minutes, test CIDEr near 0.95
The paper preset is diff with H = 8; published on the original images: CIDEr 1.52, target 0.86.
"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("blocks", __doc__)
