"""The manual names everything that a script can depend on. The views' columns are in `reports/test_exports.py`."""

import re
import shlex

import pytest
from pydantic import BaseModel
from typer.main import get_command

from serfboard.cli.main import app
from serfboard.dashboard.pages import PAGES as WEB_PAGES
from serfboard.queries.keys import KEYS
from serfboard.queries.usage.measures import MEASURES
from serfboard.settings import Settings
from serfboard.settings.loading import models_in
from tests.cli.command import call
from tests.support import ROOT, loaded_store

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS]}
VIEWS_PAGE = PAGES[ROOT / "docs/views.md"]


def words(text):
    return {word for quoted in re.findall(r"`+([^`]+)`+", text) for word in re.findall(r"\w+", quoted)}


def defined(text):
    """Names that are given a meaning: alone in backticks in a table's row or a heading, or set in an example."""
    rows = "\n".join(re.findall(r"^(?:\||#+ ).*", text, re.MULTILINE))
    listed = re.findall(r"`\[*([\w .]+)\]*`", rows) + re.findall(r"^ *([\w.\[\]]+)(?: = |\]$)", text, re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(listed)))


def settings_of(model: type[BaseModel], table=""):
    """Each with the top-level table that it stands in."""
    for name, field in model.model_fields.items():
        yield table, field.alias or name
        for inner in models_in(field.annotation):
            yield from settings_of(inner, table or name)


def commands_of(group, before=""):
    for name, command in getattr(group, "commands", {}).items():
        yield before + name, command
        yield from commands_of(command, f"{before}{name} ")


COMMANDS = dict(commands_of(get_command(app)))


def test_every_key_measure_and_setting_is_documented():
    assert {*KEYS, *MEASURES} - defined(VIEWS_PAGE.partition("\n| `--format` |")[0]) == set()
    pages = {"auth": "access", "fairshare": "fairshare", "billing": "billing", "report": "reports", "mail": "reports"}
    pages["alert"] = "alerts"
    names = {page: defined(PAGES[ROOT / f"docs/{page}.md"]) for page in ("settings", *pages.values())}
    assert [key for key in settings_of(Settings) if key[1] not in names[pages.get(key[0], "settings")]] == []


def test_every_command_and_option_is_documented():
    assert set(get_command(app).commands) - words(PAGES[ROOT / "docs/commands.md"]) == set()
    manual = "".join(PAGES.values())
    options = {option for command in COMMANDS.values() for parameter in command.params for option in parameter.opts}
    assert {option for option in options if option.startswith("--")} - set(re.findall(r"--[\w-]+", manual)) == set()
    for group, page in {"cluster": "commands", "bill": "billing", "report": "reports", "alert": "alerts"}.items():
        assert set(COMMANDS[group].commands) - words(PAGES[ROOT / f"docs/{page}.md"]) == set()


def test_every_commands_help_has_an_example_of_it():
    assert [name for name, command in COMMANDS.items() if f"serfboard {name}" not in command.help] == []


def test_examples_name_only_commands_and_options_that_exist():
    texts = [*PAGES.values(), *(command.help for command in COMMANDS.values())]
    for line in (found for text in texts for found in re.findall(r"(?m)(?:^ *|`|bin/|\| )serfboard ([a-z].*)", text)):
        example = re.split(r"[`#|]", line)[0]
        names = [name for name in COMMANDS if f"{example} ".startswith(f"{name} ")]
        if options := set(re.findall(r"(?<= )--?[a-z][\w-]*", example)) - {"--help"}:
            assert options <= {one for name in names for each in COMMANDS[name].params for one in each.opts}, line


def test_every_page_and_url_parameter_is_documented():
    manual = PAGES[ROOT / "docs/dashboard.md"]
    assert [page.title for page in WEB_PAGES.values() if f"| {page.title}, `/{page.path}` |" not in manual] == []
    assert {name for page in WEB_PAGES.values() for name in page.parameters} - words(manual) == set()


def test_the_readme_lists_every_page_of_the_manual():
    table = PAGES[ROOT / "README.md"].partition("## Manual")[2]
    assert [path.name for path in DOCS if f"(docs/{path.name})" not in table] == []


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
        call(*arguments, env={"XDG_CONFIG_HOME": str(tmp_path), "SERFBOARD_STORE": str(store.folder)})
    assert (tmp_path / "serfboard/serfboard.toml").exists()
