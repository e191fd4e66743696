"""Writes the graph of the models into `docs/models.md`: python -m tests.models.document"""

from serfboard.models.graph import MODELS
from tests.support import ROOT

PAGE = ROOT / "docs/models.md"
MARK = "<!-- `make format` writes the rest of this page from the declarations. -->\n"


def graph():
    rooms = {}
    for model in MODELS.values():
        rooms.setdefault(model.path.partition("/")[0], []).append(model)
    lines = []
    for room, models in rooms.items():
        lines += ["", f"## {room.capitalize()}", "", "```mermaid", "flowchart LR"]
        lines += [f"    {' & '.join(model.inputs)} --> {model.name}" for model in models]
        lines += ["```", "", "| Model | Kind | One row per | Reads |", "|---|---|---|---|"]
        lines += [f"| `{one.name}` | {one.kind.value} | {one.grain} | `{' '.join(one.inputs)}` |" for one in models]
    return "\n".join(lines) + "\n"


def page():
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + graph()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
