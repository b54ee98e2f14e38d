"""Running the jars that come with pycocoevalcap.

Its own wrappers write beside the jars, ignore Java's exit status and lose their place on a line
break, so the jars are run from here instead.
"""

import importlib.util
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from diffjax.errors import DiffjaxError
from diffjax.text.tokenizer import PUNCTUATION, one_line

# The jars parse numbers and text by the user's locale unless told otherwise.
_FIXED_LOCALE = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
NO_PYCOCOEVALCAP = "pycocoevalcap is not installed; run `pip install pycocoevalcap`"


class JavaError(DiffjaxError):
    """Java or a jar is missing, or failed. The scores that need neither are still computed."""


def installed_jar(relative_path: str) -> Path:
    package = importlib.util.find_spec("pycocoevalcap")
    if package is None:
        raise JavaError(NO_PYCOCOEVALCAP)
    for folder in package.submodule_search_locations or ():
        if (jar := Path(folder, relative_path)).is_file():
            return jar
    raise JavaError(f"pycocoevalcap lacks {relative_path}; install that package again")


def java_command(*arguments: str | Path) -> list[str]:
    java = shutil.which("java")
    if java is None:
        raise JavaError("there is no `java` on PATH; install a Java runtime")
    return [java, *_FIXED_LOCALE, *map(str, arguments)]


def run_java(*arguments: str | Path, text: str = "", timeout: float | None = None) -> str:
    """Java's standard output, given `text` as its input."""
    try:
        done = subprocess.run(
            java_command(*arguments), input=text.encode(), capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise JavaError(f"Java gave no answer in {timeout:.0f} s; try `java -version`") from None
    except OSError as error:
        raise java_failure(str(error)) from None
    if done.returncode:
        raise java_failure(done.stderr.decode(errors="replace") or f"status {done.returncode}")
    return done.stdout.decode(errors="replace")


def java_failure(output: str) -> JavaError:
    lines = [line for line in output.splitlines() if line.strip() and not line[0].isspace()]
    cause = lines[-1][:200] if lines else "it stopped without a message"
    return JavaError(f"Java failed ({cause}); check that `java -version` works")


def java_tokenize(texts: Sequence[str]) -> list[str]:
    """Each text as Stanford's PTBTokenizer splits it, without punctuation, joined by spaces."""
    output = run_java(
        "-cp",
        installed_jar("tokenizer/stanford-corenlp-3.4.1.jar"),
        "edu.stanford.nlp.process.PTBTokenizer",
        "-preserveLines",
        "-lowerCase",
        text="".join(f"{one_line(text)}\n" for text in texts),
        timeout=120 + len(texts) / 100,
    )
    lines = output.split("\n")[:-1]
    if len(lines) != len(texts):
        raise java_failure(f"the tokenizer gave {len(lines)} lines for {len(texts)} captions")
    return [" ".join(w for w in line.rstrip().split(" ") if w not in PUNCTUATION) for line in lines]
