"""Pointing rows away from the cache, at copies of their images beside the output."""

from pathlib import Path

from diffjax.datasets.image_columns import SIDES
from diffjax.datasets.kept_images import KeptImages
from diffjax.server.review.listing import Listing, roles_of
from diffjax.server.review.table_paths import TablePaths


def relocate(listing: Listing, output: Path, paths: TablePaths) -> dict[str, str]:
    """The new id of each pair whose rows have changed, by its old one."""
    images, roles, moved = KeptImages(output), roles_of(listing.names), {}
    for number, task in enumerate(listing.tasks):
        if not task.images:
            continue
        files = dict(zip(SIDES, task.images, strict=True))
        if "mask" in roles and (mask := task.cells.get(roles["mask"][0], "")).isprintable():
            files["mask"] = str(output.parent / mask)
        kept = {role: images.kept(file) for role, file in files.items()}
        if changed := [role for role in files if kept[role] != files[role]]:
            task.cells.update({roles[role][0]: paths.written(kept[role]) for role in changed})
            pair = tuple(kept[side] for side in SIDES)
            listing.tasks[number] = task._replace(images=pair)
            moved[paths.pair_id(task.images)] = paths.pair_id(pair)
    return moved
