"""Building a self-contained page as a tree, so that users' text is always escaped."""

import base64
import hashlib
from importlib import resources
from xml.etree.ElementTree import Element, tostring

SIGNATURE = "Written by diffjax report"


def element(tag: str, *children: Element | str, **attributes: object) -> Element:
    """`class_` gives the attribute `class`, and `aria_label` gives `aria-label`."""
    named = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    node = Element(tag, named)
    for child in children:
        if not isinstance(child, str):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + child
        else:
            node.text = (node.text or "") + child
    return node


def section(title: str, *children: Element) -> Element:
    return element("section", element("h2", title), *children, id=title.lower().replace(" ", "-"))


def note(text: str) -> Element:
    return element("p", text, class_="note")


def caveat(text: str) -> Element:
    return element("p", text, class_="caveat")


def fragment(*content: Element) -> str:
    """For a notebook, which would otherwise set any text between two dollar signs as a formula."""
    node = element("div", *content, class_="tex2jax_ignore mathjax_ignore")
    return tostring(node, encoding="unicode", method="html")


def asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def render_page(title: str, *content: Element, script: str = "") -> str:
    # The browser itself then refuses any request, and any script but ours.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", name="generator", content=SIGNATURE),
        element("meta", http_equiv="Content-Security-Policy", content=policy),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("link", rel="icon", href="data:,"),
        element("title", title),
        element("style", asset("report.css")),
    )
    main = element("main", element("h1", title), *content)
    page = element("html", head, element("body", main, element("script", script)), lang="en")
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"
