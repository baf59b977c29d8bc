"""The sentences that are added to an instruction's own."""

import tomllib
from pathlib import Path

from tests.support.chat_server import said
from tests.support.internals import TRANSLATIONS, Wording, wording_for
from tests.support.shop import write_shop


def test_no_translation_leaves_a_sentence_in_english():
    for language in tomllib.loads(TRANSLATIONS.read_text(encoding="utf-8")):
        assert not set(wording_for(language)) & set(Wording())
    assert wording_for("pt-BR") == wording_for("pt")
    assert wording_for(None) == wording_for("en") == wording_for("fi") == Wording()


def test_the_users_own_sentences_come_first(cli, server):
    write_shop()
    command = ("eval", "shop", "--model=m", "--settings=concat", "--runs=1")
    cli(*command, "--wording", "lead-in=a=b")
    Path("sharder.toml").write_text('[eval]\nwording = { lead_in = "All at once:" }\n')
    cli(*command)
    assert [said(body)[0].split("\n")[0] for body in server.requests] == ["a=b", "All at once:"]
    assert "lead_in, recap" in cli(*command, "--wording", "greeting=Hallo", code=2).err
