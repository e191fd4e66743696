"""The manual names everything that a script can depend on, and names it rightly."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from pydantic import BaseModel
from typer.main import get_command

from serfboard.cli.main import app
from serfboard.queries.keys import KEYS
from serfboard.queries.measures import MEASURES
from serfboard.queries.selection import Selection
from serfboard.queries.views import VIEWS
from serfboard.settings import Settings
from serfboard.settings.loading import models_in
from tests.support import ROOT, loaded_store

PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
VIEWS_PAGE = PAGES[ROOT / "docs/views.md"]


def words(text):
    return {word for quoted in re.findall(r"`+([^`]+)`+", text) for word in re.findall(r"\w+", quoted)}


def keys_of(model: type[BaseModel]):
    for name, field in model.model_fields.items():
        yield field.alias or name
        for inner in models_in(field.annotation):
            yield from keys_of(inner)


def test_each_view_has_the_documented_columns_in_the_documented_order(cell_store):
    documented = dict(re.findall(r"(?m)^\| `(\w+)` \|[^|]+\| `([\w ]+)` \|$", VIEWS_PAGE))
    snapshot = cell_store.snapshot()
    assert {name: " ".join(view.frame(snapshot, Selection()).columns) for name, view in VIEWS.items()} == documented


def test_every_key_measure_and_setting_is_documented():
    assert {*KEYS, *MEASURES} - words(VIEWS_PAGE) == set()
    assert set(keys_of(Settings)) - words("".join(PAGES.values())) == set()


def test_every_command_is_documented():
    assert set(get_command(app).commands) - words(PAGES[ROOT / "docs/commands.md"]) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)]+)\)", PAGES[page]):
        file, _, anchor = target.partition("#")
        path = (page.parent / file).resolve() if file else page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(path, ""))
        assert not anchor or anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}, target


def test_the_readmes_commands_work(tmp_path, cell_a):
    store = loaded_store(tmp_path, cell_a / "accounting")
    commands = re.findall(r"(?m)^serfboard (.*)", PAGES[ROOT / "README.md"])
    assert len(commands) == 4
    for command in commands:
        arguments = shlex.split(command.replace("$SGE_ROOT/default", str(cell_a / "config")), comments=True)
        environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "SERFBOARD_STORE": str(store.folder)}
        subprocess.run([f"{sys.prefix}/bin/serfboard", *arguments], env=environment, check=True)
    assert (tmp_path / "serfboard/serfboard.toml").exists()
