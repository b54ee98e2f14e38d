"""Every file name in a run or an export; docs/training.md says what each holds.

They are part of the format, so a few differ from the words of the code.
"""

CONFIG, RESULTS, LOG, LOCK = "config.json", "results.json", "metrics.jsonl", ".lock"
VOCABULARY, PHRASE_COUNTS, SPELLING = "vocabulary.json", "phrasing.json", "spelling.json"
TOKENIZER = "tokenizer.json"
REPORT, GALLERY, MODEL_CARD = "report.html", "gallery.json", "README.md"
# A run lists the checksums of these in its config; arrays hold their own. An export lists all.
LISTED = (VOCABULARY, PHRASE_COUNTS, SPELLING, TOKENIZER)
# Arrays, which are in NAME.safetensors.
BACKBONE, NORMALISER, DETECTOR, EXPORTED_MODEL = "backbone", "normaliser", "finder", "model"
CHOOSERS = {"retrieval": "repertoire", "forecast": "forecast"}  # by --decode
OUTLINER = "outliner"
GROUND = "ground.json"
FOLDERS = ("checkpoints", "tensorboard", "predictions", "statistics", "examples")
CHECKPOINTS, TENSORBOARD, PREDICTIONS, STATISTICS, EXAMPLES = FOLDERS
EXAMPLE_CAPTIONS = f"{EXAMPLES}/captions.json"
OTHER_DATA, OTHER_DECODING = "other-data", "other-decoding"


def arrays(name: str) -> str:
    return f"{name}.safetensors"


def of_split(folder: str, split: str) -> str:
    return f"{folder}/{split}.json"
