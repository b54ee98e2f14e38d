"""SPICE, with the user's own CoreNLP jars: pycocoevalcap would download 384 MB for them."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from diffjax.errors import SettingsError
from diffjax.metrics.java import JavaError, installed_jar, run_java

CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
NEWEST_JAVA = 14  # SPICE writes its output through a JavaScript engine that Java 15 removed


def spice_classpath(jars: Path | None) -> str:
    """Checks all that SPICE needs, so that a gap is found before any scoring starts."""
    try:
        spice = installed_jar("spice/spice-1.0.jar")
        folder = jars or spice.parent / "lib"
        if missing := [name for name in CORENLP_JARS if not (folder / name).is_file()]:
            raise SettingsError(
                f"SPICE needs {' and '.join(missing)}, not found in {folder}. Unpack "
                "stanford-corenlp-full-2015-12-09.zip from Stanford and give its folder as "
                "--spice_jars, or leave spice out of --metrics."
            )
        version = _java_version()
    except JavaError as error:
        raise SettingsError(f"SPICE cannot run: {error}.") from None
    if version > NEWEST_JAVA:
        raise SettingsError(
            f"SPICE needs Java 8 to {NEWEST_JAVA}, but `java` on PATH is version {version}. "
            "Put an older one first on PATH, or leave spice out of --metrics."
        )
    entries = [spice, spice.parent / "lib" / "*", *(folder / name for name in CORENLP_JARS)]
    return os.pathsep.join(map(str, entries))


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
