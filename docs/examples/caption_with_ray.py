"""Captions a Parquet table with Ray Data: python caption_with_ray.py RUN PAIRS.parquet OUT_FOLDER

The table's columns `before` and `after` hold the files' bytes, or paths that every worker can read,
as it must be able to read RUN. Ray is no dependency of diffjax: pip install "ray[data]"
"""

import sys

import ray

import diffjax

run, table, output = sys.argv[1:]
ray.init(num_cpus=2)  # two local workers; on a cluster, give its address
pairs = ray.data.read_parquet(table, override_num_blocks=8)
pairs.map_batches(diffjax.load(run), batch_size=64).write_parquet(output)
