"""The manual says what the code does."""

import json
import re

import jsonschema
import pytest

import sharder
from sharder.cli import COMMANDS
from tests.conftest import ROOT, read_lines

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_published_schema_is_current_and_holds_for_a_built_dataset():
    schema = json.loads((ROOT / "docs/dataset.schema.json").read_text())
    assert schema == sharder.ShardedInstruction.model_json_schema()
    for row in read_lines(sharder.build(sharder.BuildOptions("gsm8k", starter=True, limit=2)).path):
        jsonschema.validate(row, schema)


def test_the_python_example_runs(capsys):
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)), {}
    )
    assert re.findall(r"^(full|sharded) 33", capsys.readouterr().out, re.M) == ["full", "sharded"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_the_flags_shown_and_links_lead_somewhere(cli, page):
    text = page.read_text().replace("\\\n", " ")
    for command, rest in re.findall(rf"\bsharder ({'|'.join(COMMANDS)}) ([^`\n#]*)", text):
        known = cli(command, "--help").out
        assert [flag for flag in re.findall(r"--[a-z-]+", rest) if flag not in known] == []
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(\S+?)\)", text)
    ):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
