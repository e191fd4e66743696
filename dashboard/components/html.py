"""HTML elements, spelled as in `dash.html`, for the component `Shell` to draw.

A page has up to 2,000 elements. As Dash components of their own, each would be checked here and wrapped in the
browser, which takes longer than all the rest of drawing a table.
"""

from functools import partial
from typing import Any


class Element:
    """Its attributes are React's props."""

    __slots__ = ("__dict__", "tag")

    def __init__(self, tag: str, children: Any = None, **props: Any) -> None:
        self.tag = tag
        self.__dict__ = props if children is None else {"children": children, **props}

    def to_plotly_json(self) -> dict[str, Any]:
        return {"type": self.tag, "props": self.__dict__}


def _tags(names: str) -> list[partial[Element]]:
    return [partial(Element, name) for name in names.split()]


Aside, Div, Footer, Header, Main, Nav, Section = _tags("aside div footer header main nav section")
H1, H2, H3, P, Pre, Iframe = _tags("h1 h2 h3 p pre iframe")
A, B, Code, Kbd, Span, Strong = _tags("a b code kbd span strong")
Dd, Dl, Dt, Li, Ol = _tags("dd dl dt li ol")
Table, Tbody, Td, Th, Thead, Tr = _tags("table tbody td th thead tr")
Button, Form, Input, Label, Option, Select = _tags("button form input label option select")
Details, Summary = _tags("details summary")
Chart = partial(Element, "chart")
"""A Plotly `figure`, which charts.js draws."""
