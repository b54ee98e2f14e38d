"""Fetching BLOCKS from its authors' site, so that a failure never leaves half a file."""

import hashlib
import io
import re
import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pooch
from tqdm import tqdm

from diffjax import atomic
from diffjax.errors import DataError

BLOCKS_URL = "https://groundedlanguage.github.io/BlockWorld/MNIST/"

ANNOTATION_SHA256 = {
    "trainset.json.gz": "d6bbdb48f15c39bde26572338c668b80989b0e446a99b7f4539ef3dde3bd1242",
    "devset.json.gz": "10472c20b5e05cacc8c2b53d5126178746784c335baa15b894e469445d816799",
    "testset.json.gz": "631f3ba94092b61c02e45ef55b6590d1b9db32dfa2a6709ce4305e3c59b4a76a",
}


@dataclass(frozen=True)
class Archive:
    path: str  # below the base address
    folder: str  # where its images go
    git_blob: str  # the authors publish no checksums, but their site is a Git repository


ARCHIVES = (
    Archive("devset.img.tar", "devset.img", "81dc92c1624e8acf283003dd2605be62e5821c94"),
    Archive("testset.img.tar", "testset.img", "55819ac7bb3f2729b4ca14bf7a40203f4774c743"),
    Archive("trainset/chunk1.tar", "trainset.img", "3a42908eaa37d9400373b9544088bbb38e844bb2"),
    Archive("trainset/chunk2.tar", "trainset.img", "d0c30f45367bd16c489e5d1d59806d6cf03fc32b"),
    Archive("trainset/chunk3.tar", "trainset.img", "bf043372a54347b30a0fc369945c79a5a6ca6a4b"),
)


def download_blocks(folder: Path, base_url: str = BLOCKS_URL) -> None:
    """Put BLOCKS's annotations and images into `folder`, fetching only what it lacks."""
    folder = Path(folder)
    base_url = base_url.rstrip("/") + "/"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, checksum in ANNOTATION_SHA256.items():
            _get_annotations(base_url + name, folder / name, checksum)
        for archive in ARCHIVES:
            _get_images(base_url + archive.path, folder, archive)
    except OSError as error:
        raise DataError(
            f"cannot write to {folder} ({error.strerror or error}); "
            "choose a folder that you may write to, with 1 GB free"
        ) from error


def _get_annotations(url: str, path: Path, checksum: str) -> None:
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise DataError(
                f"{path} is already there, but its checksum is not the published file's; "
                "move it away, and download again"
            )
        return
    content = _fetch(url)
    _verify(url, content, hashlib.sha256(content).hexdigest(), checksum)
    atomic.write_bytes(path, content)


def _get_images(url: str, folder: Path, archive: Archive) -> None:
    images = folder / archive.folder
    receipt = folder / f".{PurePosixPath(archive.path).name}.unpacked"
    if receipt.is_file():
        names = receipt.read_text(encoding="utf-8", errors="replace").splitlines()
        if names and all((images / name).is_file() for name in names):
            return
    content = _fetch(url)
    git_blob = hashlib.sha1(b"blob %d\0" % len(content))
    git_blob.update(content)
    _verify(url, content, git_blob.hexdigest(), archive.git_blob)
    atomic.write_text(receipt, "\n".join(_unpack(content, images)))


def _fetch(url: str) -> bytes:
    """In memory, so that not even a kill leaves part of it behind.

    `pooch.retrieve` cannot check a Git blob's hash, and would overwrite a user's own file.
    """
    content, name = io.BytesIO(), url.rpartition("/")[2]
    try:
        with tqdm(desc=name, total=1, unit="B", unit_scale=True, disable=None) as progress:
            pooch.HTTPDownloader(progress)(url, content, None)
    except (OSError, ValueError) as error:
        raise DataError(
            f"cannot download {url} ({error}); check the connection and run the command again, "
            "which keeps the files that are complete"
        ) from error
    return content.getvalue()


def _verify(url: str, content: bytes, found: str, expected: str) -> None:
    if found != expected:
        is_page = content[:256].lstrip().startswith(b"<")
        cause = "a web page came, so the link may be dead" if is_page else "cut short or changed"
        raise DataError(
            f"{url} has the wrong checksum ({cause}), and was not kept; "
            "try again, or get the file from the data set's authors"
        )


def _unpack(content: bytes, images: Path) -> list[str]:
    """Write the PNG files under their bare names: no path or link in the archive is followed."""
    names = []
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            name = PurePosixPath(member.name).name
            if re.fullmatch(r"\w[\w.-]*\.png", name) and (file := archive.extractfile(member)):
                atomic.write_bytes(images / name, file.read())
                names.append(name)
    if not names:
        raise DataError(f"the archive for {images} holds no PNG file; get them from the authors")
    return names
