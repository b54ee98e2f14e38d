"""Tiny data sets in each documented layout, with generated images and captions of our own."""

import json
from pathlib import Path

from PIL import Image, ImageDraw

LAYOUTS = ("pairs", "spot_the_diff", "clevr_change", "clevr_dc", "image_editing", "levir_cc")

# The numbers have gaps, and sort differently as text, so pairing by position goes wrong.
SCENES = {
    "train": [400, 2, 10, 11, 25, 31, 47, 58, 63, 79, 86, 94],
    "val": [101, 7, 113, 120],
    "test": [3, 205, 218, 230],
}
ALL_SCENES = [(split, scene) for split, scenes in SCENES.items() for scene in scenes]
COLORS = ("red", "green", "blue", "yellow", "purple")
UNCHANGED = ["the picture shows no change", "both pictures look identical"]
BOX = [16, 8, 24, 24]


def color_of(scene):
    return COLORS[scene % len(COLORS)]


def captions_of(scene):
    color = color_of(scene)
    return [f"the large gray rubber cube turned {color}", f"the big gray block became {color}"]


def write_image(path, scene, color="gray", mode="RGB", size=(64, 48)):
    """A square of one colour. The top left pixel holds the scene's number."""
    image = Image.new("RGB", size, (scene // 256, scene % 256, 200))
    x, y, width, height = BOX
    ImageDraw.Draw(image).rectangle((x, y, x + width, y + height), fill=color)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.convert(mode).save(path)


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_layout(name, folder):
    """Write 12 / 4 / 4 pairs, and return what to pass as --data.

    `name` is one of LAYOUTS, or "clevr_dc_renamed" for the second layout of clevr_dc.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return _WRITERS[name](folder) or folder


def _write_images(before, after, scene, **options):
    write_image(before, scene, **options)
    write_image(after, scene, color_of(scene), **options)


def _pairs(folder):
    lines = ["id,before,after,caption,split"]
    for split, scene in ALL_SCENES:
        before, after = f"images/{scene}_a.png", f"images/{scene}_b.png"
        _write_images(folder / before, folder / after, scene)
        lines += [f"{scene},{before},{after},{caption},{split}" for caption in captions_of(scene)]
    (folder / "pairs.csv").write_text("\n".join(lines) + "\n")
    return folder / "pairs.csv"


def _spot_the_diff(folder):
    images = folder / "resized_images"
    for split, scenes in SCENES.items():
        rows = [
            {"img_id": str(n), "sentences": [captions_of(n)[i]]} for i in (0, 1) for n in scenes
        ]
        write_json(folder / "annotations" / f"{split}.json", rows)
        for scene in scenes:
            _write_images(images / f"{scene}.png", images / f"{scene}_2.png", scene)


def _clevr_change(folder):
    names = {scene: f"{scene:06d}.png" for _, scene in ALL_SCENES}
    for scene, name in names.items():
        before = folder / "images" / f"CLEVR_default_{name}"
        _write_images(before, folder / "sc_images" / f"CLEVR_semantic_{name}", scene, mode="RGBA")
        write_image(folder / "nsc_images" / f"CLEVR_nonsemantic_{name}", scene, mode="RGBA")
    files = {
        "splits": SCENES,
        "change_captions": {f"CLEVR_default_{name}": captions_of(n) for n, name in names.items()},
        "no_change_captions": {
            f"CLEVR_default_{name}": ["nothing has changed"] for name in names.values()
        },
        "type_mapping": {"color": list(names.values())},
        "change_captions_with_bbox": {n: {"bbox_before": BOX, "bbox_after": BOX} for n in names},
    }
    for name, content in files.items():
        write_json(folder / f"{name}.json", content)


def _clevr_dc(folder):
    write_json(folder / "split.json", SCENES)
    write_json(folder / "captions.json", {scene: captions_of(scene) for _, scene in ALL_SCENES})
    for _, scene in ALL_SCENES:
        _write_images(folder / "bef" / f"{scene}.png", folder / "aft" / f"{scene}.png", scene)


def _clevr_dc_renamed(folder):
    names = {scene: f"{scene:06d}.png" for _, scene in ALL_SCENES}
    write_json(folder / "splits.json", SCENES)
    write_json(folder / "change_captions.json", {v: captions_of(n) for n, v in names.items()})
    for scene, name in names.items():
        _write_images(folder / "images" / name, folder / "sc_images" / name, scene)


def _image_editing(folder):
    for split, scenes in SCENES.items():
        rows = []
        for scene in scenes:
            before, after = f"{scene}.png", f"{scene}_edit.{('JPG', 'gif', 'jpeg')[scene % 3]}"
            write_image(folder / "images" / before, scene)
            write_image(folder / "images" / after, scene, color_of(scene), size=(80, 56))
            uid = f"edit_{scene}"
            rows.append({"img0": before, "img1": after, "sents": captions_of(scene), "uid": uid})
        write_json(folder / f"{'valid' if split == 'val' else split}.json", rows)


def _levir_cc(folder):
    records = []
    for split, scene in ALL_SCENES:
        name, changed = f"{split}_{scene:06d}.png", scene % 2
        images = folder / "images" / split
        write_image(images / "A" / name, scene)
        write_image(images / "B" / name, scene, color_of(scene) if changed else "gray")
        captions = captions_of(scene) if changed else UNCHANGED
        sentences = [{"tokens": caption.split(), "raw": f" {caption} ."} for caption in captions]
        record = {"filepath": split, "filename": name, "split": split, "changeflag": changed}
        records.append(record | {"sentences": sentences})
    write_json(folder / "LevirCCcaptions.json", {"images": records})


_WRITERS = {
    "pairs": _pairs,
    "spot_the_diff": _spot_the_diff,
    "clevr_change": _clevr_change,
    "clevr_dc": _clevr_dc,
    "clevr_dc_renamed": _clevr_dc_renamed,
    "image_editing": _image_editing,
    "levir_cc": _levir_cc,
}
