"""Reads a run's best weights with orbax alone: python plain_restore.py RUN"""

import sys
from pathlib import Path

from orbax.checkpoint import v1 as ocp

checkpoints = Path(sys.argv[1], "checkpoints").resolve()  # orbax needs an absolute path
latest = max(int(path.name) for path in checkpoints.iterdir() if path.name.isdigit())
progress = ocp.load_checkpointables(checkpoints / str(latest), {"progress": None})["progress"]
best = checkpoints / str(progress["best_step"] or latest)
params = ocp.load_checkpointables(best, {"params": None})["params"]

for name, array in params.items():
    print(name, array.shape)
