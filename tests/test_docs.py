"""The manual says what the code does."""

import json
import re

import jsonschema
import pytest

import sharder
from sharder.cli import COMMANDS
from tests.conftest import ROOT, read_lines
from tests.measure import command_reference

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]
FLAG = r"--[a-z][a-z-]*"


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def names_in(name):
    """The words that a page sets as code in its prose."""
    prose = re.sub(r"```.*?```", "", text_of(name), flags=re.S)
    return set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", prose))))


def run_python_of(name):
    variables = {}
    exec("".join(re.findall(r"```python\n(.*?)```", text_of(name), re.S)), variables)
    return variables


def test_the_published_schema_is_current_and_holds_for_a_built_dataset():
    schema = json.loads(text_of("docs/dataset.schema.json"))
    assert schema == sharder.ShardedInstruction.model_json_schema()
    for row in read_lines(sharder.build(sharder.BuildOptions("gsm8k", starter=True, limit=2)).path):
        jsonschema.validate(row, schema)


def test_the_command_reference_is_current():
    assert text_of("docs/commands.md") == command_reference.reference(), (
        "Run `python -m tests.measure.command_reference`."
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_reference_has_the_flags_of_help(cli, command):
    section = text_of("docs/commands.md").split(f"## sharder {command}\n")[1].split("\n## ")[0]
    listed = " ".join(re.findall(r"^\| `(.*?)`", section, re.M))
    helped = " ".join(re.findall(r"^  (-.*?)(?:  |$)", cli(command, "--help").out, re.M))
    assert {*re.findall(FLAG, listed), "--help"} == set(re.findall(FLAG, helped))


def test_every_public_name_is_in_the_python_reference():
    assert set(sharder.__all__) - names_in("docs/python.md") == set()


def test_the_episode_example_plays_to_the_end():
    assert run_python_of("docs/python.md")["episode"].conversation.stop in ("solved", "exhausted")


def test_the_notebook_gives_a_table_whose_columns_are_explained():
    figures = run_python_of("docs/notebooks.md")["figures"]
    assert dict(figures.set_index("setting").performance) == {"full": 50, "sharded": 50}
    fields = {re.sub(r"_(low|high|marks)$", "", column) for column in figures}
    assert fields - names_in("docs/report.md") == set()


def test_the_readme_leads_to_every_page():
    readme = text_of("README.md")
    assert [page.name for page in DOCS if f"(docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_the_flags_shown_and_links_lead_somewhere(cli, page):
    text = text_of(page).replace("\\\n", " ")
    for command, rest in re.findall(rf"\bsharder ({'|'.join(COMMANDS)}) ([^`\n#]*)", text):
        known = re.findall(FLAG, cli(command, "--help").out)
        assert [flag for flag in re.findall(FLAG, rest) if flag not in known] == []
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(\S+?)\)", text)
    ):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(linked), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
