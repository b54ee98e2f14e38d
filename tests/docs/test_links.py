"""Every relative link and anchor in the Markdown files leads somewhere."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
TARGETS = (
    r"\]\(<?([^)\s>]+)",  # [text](target)
    r"^\[[^\]]+\]:\s+(\S+)",  # [name]: target
    r"\b(?:src|href)=\"([^\"]+)\"",
)


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#+ +(.*?) *$", prose_of(page)):
        text = re.sub(r"\]\([^)]*\)", "", heading)
        anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for link in (link for pattern in TARGETS for link in re.findall(pattern, text, re.MULTILINE)):
        url = urlsplit(link)
        if url.scheme or url.netloc:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        has_anchor = url.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and unquote(url.fragment) not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_no_link_is_broken(page):
    assert list(broken_links(page)) == []


def test_broken_links_are_found_and_no_others(tmp_path):
    (tmp_path / "other.md").write_text("# DIRL + `CCR`\n## Twice\n## Twice\n```sh\n# code\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Here\n"
        "[a](other.md) [`b`](other.md#dirl--ccr) [c](other.md#twice-1) [d](#here)\n"
        "[e](https://example.org/x.md) `[f](in-code.md)`\n"
        "[g](gone.md) [h\nh](other.md#gone) [i](#there) [j](other.md#code)\n"
        "[k]: gone-too.md\n"
        '<img src="gone.png">\n'
    )
    broken = ["gone.md", "other.md#gone", "#there", "other.md#code", "gone-too.md", "gone.png"]
    assert list(broken_links(page)) == broken
