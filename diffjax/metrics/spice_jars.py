"""The jars that SPICE needs besides its own, and fetching them with the user's Maven."""

import hashlib
import logging
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from diffjax.errors import DataError, SettingsError
from diffjax.locations import cache_root

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Jar:
    name: str
    artifact: str
    sha256: str

    def is_in(self, folder: Path) -> bool:
        if not (path := folder / self.name).is_file():
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


# Exactly 3.6.0: later versions rename the dependency labels that SPICE reads.
CORENLP = (
    Jar(
        "stanford-corenlp-3.6.0.jar",
        "edu.stanford.nlp:stanford-corenlp:3.6.0",
        "d341d5863276f55782c5ef73212222d6b3b48e02ae1951ab6de7618d28b12742",
    ),
    Jar(
        "stanford-corenlp-3.6.0-models.jar",
        "edu.stanford.nlp:stanford-corenlp:3.6.0:jar:models",
        "d285157bd7887ee3018094b5dbae092e49088b023361ccdb550ee1daf9b2c9bd",
    ),
)
# SPICE indents its output with JavaScript, and Java 15 dropped its own engine.
RHINO = (
    Jar(
        "rhino-1.7.15.jar",
        "org.mozilla:rhino:1.7.15",
        "2427fdcbc149ca0a25ccfbb7c71b01f39ad42708773a47816cd2342861766b63",
    ),
    Jar(
        "rhino-engine-1.7.15.jar",
        "org.mozilla:rhino-engine:1.7.15",
        "b7bbb6724812a8ba6c650cf4a1e655a24af4d73a321add5a64a54c2d5963ce00",
    ),
)


def usual_folder() -> Path:
    return cache_root() / "spice"


def download_jars(folder: Path, jars: tuple[Jar, ...] = CORENLP + RHINO) -> None:
    """Fetches what `folder` lacks. Maven knows the user's mirrors, proxies and credentials."""
    for jar in jars:
        if jar.is_in(folder):
            continue
        if (maven := shutil.which("mvn")) is None:
            raise SettingsError(
                f"SPICE's jars are fetched with Maven, and there is no `mvn` on PATH. Install it, "
                f"or put these artifacts into {folder}: {', '.join(j.artifact for j in jars)}."
            )
        logger.info("Fetching %s.", jar.artifact)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
            _fetch(maven, jar, Path(partial).absolute()).replace(folder / jar.name)


def _fetch(maven: str, jar: Jar, folder: Path) -> Path:
    options = [f"-Dartifact={jar.artifact}", f"-DoutputDirectory={folder}"]
    command = [maven, "--batch-mode", "--quiet", "dependency:copy", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = next(iter((done.stdout + done.stderr).strip().splitlines()), "no message")
        raise DataError(
            f"Maven could not fetch {jar.artifact} ({cause[:400]}). Run the command again, which "
            "keeps the jars that are complete."
        )
    if not jar.is_in(folder):
        raise DataError(
            f"{jar.artifact} has the wrong checksum, and was not kept. Delete it from Maven's "
            "local repository, check your mirror, and try again."
        )
    return folder / jar.name
