"""The sentences that are added to an instruction's own."""

import tomllib

import pytest

from sharder.benchmark.simulation.recipe import TRANSLATIONS, Wording, wording_for
from sharder.benchmark.simulation.wording import own_wording
from sharder.errors import SharderError


def test_no_translation_leaves_a_sentence_in_english():
    for language in tomllib.loads(TRANSLATIONS.read_text(encoding="utf-8")):
        assert not set(wording_for(language)) & set(Wording())
    assert wording_for("pt-BR") == wording_for("pt")
    assert wording_for(None) == wording_for("en") == wording_for("fi") == Wording()


def test_the_users_own_sentences_come_first():
    wording = wording_for("de", own_wording(["lead-in=a=b"]))
    assert (wording.lead_in, wording.also) == ("a=b", "Außerdem:")
    with pytest.raises(SharderError, match="The keys are lead_in, recap"):
        own_wording(["greeting=Hallo"])
