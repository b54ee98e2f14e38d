"""SPICE, from jars that are already there: pycocoevalcap would download 384 MB while scoring."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from diffjax.errors import SettingsError
from diffjax.metrics.java import JavaError, installed_jar, run_java
from diffjax.metrics.spice_jars import CORENLP, RHINO, usual_folder

_LAST_JAVA_WITH_JAVASCRIPT = 14


def spice_classpath(jars: Path | None) -> str:
    """Checks all that SPICE needs, so that a gap is found before any scoring starts."""
    try:
        spice = installed_jar("spice/spice-1.0.jar")
        needed = CORENLP + RHINO * (_java_version() > _LAST_JAVA_WITH_JAVASCRIPT)
    except JavaError as error:
        raise SettingsError(f"SPICE cannot run: {error}.") from None
    libraries = spice.parent / "lib"  # where pycocoevalcap's own download goes
    folders = [jars] if jars else [usual_folder(), libraries]
    found = {j.name: path for f in folders for j in needed if (path := f / j.name).is_file()}
    if missing := [jar.name for jar in needed if jar.name not in found]:
        raise SettingsError(
            f"SPICE needs {', '.join(missing)}, not found in {folders[0]}. Run `diffjax download "
            "spice`, or give their folder as --spice_jars."
        )
    return os.pathsep.join(map(str, [spice, libraries / "*", *found.values()]))


def spice_scores(
    captions: Sequence[str], references: Sequence[Sequence[str]], classpath: str
) -> list[float]:
    """The F-score of each tokenised caption."""
    items = [
        {"image_id": index, "test": caption, "refs": list(texts)}
        for index, (caption, texts) in enumerate(zip(captions, references, strict=True))
    ]
    with tempfile.TemporaryDirectory(prefix="diffjax-spice-") as folder:
        source, result = Path(folder, "captions.json"), Path(folder, "scores.json")
        source.write_text(json.dumps(items), encoding="ascii")
        main = "edu.anu.spice.SpiceScorer"
        run_java("-Xmx8G", "-cp", classpath, main, source, "-out", result, "-subset", "-silent")
        try:
            rows = json.loads(result.read_bytes())
            scores = {int(row["image_id"]): row["scores"]["All"]["f"] for row in rows}
            return [float(scores[index] or 0) for index in range(len(items))]
        except (OSError, ValueError, LookupError, TypeError):
            raise JavaError("SPICE wrote no readable scores; check the CoreNLP jars") from None


def _java_version() -> int:
    # Unlike -version, --version prints to standard output; Java 8 lacks it, but runs -version.
    try:
        found = re.search(r"\d+", run_java("--version", timeout=60))
    except JavaError:
        run_java("-version", timeout=60)
        return 8
    if found is None:
        raise JavaError("`java --version` printed no version; install a Java runtime")
    return int(found[0])
