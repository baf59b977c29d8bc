"""Which option a reply chooses, by its letter or by its text."""

import re
from collections.abc import Mapping

from sharder.records import Question
from sharder.tasks.base import Reading
from sharder.tasks.general.sameness import is_symbol, normalized, same_text, unescaped
from sharder.tasks.math.notation import in_symbols
from sharder.tasks.replies import (
    READ_CHARS,
    Declaration,
    declarations,
    is_english,
    stands_by,
    takes_back,
    withdraws,
)
from sharder.text.asking import declines, is_question

Options = Mapping[str, str]

_MARKUP = re.compile(r"\\(?:text\w*|math\w+|boxed)|\\[][()]|[*_`${}\"]")
_OPENING = re.compile(
    r"[\s'(\[【「]*+(?i:(?:option|choice|letter) )?\(?(?:([A-Z])\b|([a-z])(?=[)\]]|\.?\s*\Z))"
)
_CAPITAL = re.compile(r"(?<![A-Za-z\d°'/\\^-])[A-Z](?![A-Za-z\d'/^+=#-]|\.\w|\. [a-z]| ?=)")
# "A noble gas" and "I think" are words, while "A is" and "I because" are letters.
_GOES_ON_AS_WORD = re.compile(r" (?!(?:is|because|since|as|seems|and|or|fits|matches)\b)[a-z\d]")
_JOINER = r" ?(?:[,;/&+]|\(?\b(?:or|and|as well as)\b) ?"
_ALTERNATIVES = re.compile(
    rf"\b[A-Z]\)?(?:(?:{_JOINER}){{1,3}}(?:(?:else|maybe|perhaps|possibly|[Oo]ption) ){{0,2}}"
    r"\(?[A-Z]\b(?!')\)?)+"
)
_SEVERAL = re.compile(
    rf"\W*+(?i:either |both )?(?i:options? )?\(?{_ALTERNATIVES.pattern}(?<![A-Z](?= [a-z]))"
)
_REFUSED_BEFORE = re.compile(
    r"(?:\bnot|n't|\bnor|\bneither|\bthan|instead of|unlike|rules? out|eliminat\w+"
    r"|(?:any|anything|everything|all) but|none of|not even|except|besides|apart from)(?: be)?"
    r"(?: option)? \(?(?:[A-Z]\)?(?:,|,? or|,? and) \(?)*\Z",
    re.IGNORECASE,
)
_ENDS_REFUSAL = re.compile(r"(\bno[rt] \(?[A-Z]\)?);")  # "not B; C" is no list of two
_REFUSED_AFTER = re.compile(
    r"(?:[^.;,\n]|^\.){0,60}?(?:\b(?:wrong|incorrect|false|tempting|no$)"
    r"|(?:is|are|does)(?: not|n't))",
    re.MULTILINE,
)
_NONE_OR_ALL = re.compile(
    r"(none|all)(?: of (?:the|them|these|those)"
    r"(?: (?:above|given|listed|options|choices|answers))*)?"
    r"(?: (?:is|are) (?:correct|right|true))?"
)
_ABSTAINS = re.compile(
    r"(?:none|neither|no (?:answer|option|idea)|n/a|unknown|unsure|not sure)\b", re.I
)
_LISTED = re.compile(r"^[ (-]{0,6}[A-Z][.):].*", re.MULTILINE)


def read_reply(question: Question, options: Options, reply: str) -> Reading:
    reply = _with_letters(options, reply[-READ_CHARS:])
    declared = [one for one in declarations(reply) if not is_question(one.sentence)]
    if not declared:
        return _undeclared(question, options, reply)
    last = declared[-1]
    text, after = _bare(last.text), _bare(reply[last.end :])
    if _names_several(options, text):
        return Reading(None, sure=False, hedged=True)
    if (letter := _opening(options, text)) is None:
        if not chosen(options, text) and (_ABSTAINS.match(text) or declines(text)):
            return Reading(None if declines(reply) else last.text, sure=False)
        earlier = (_opening(options, _bare(one.text)) for one in reversed(declared))
        guess = chosen(options, text) or next(filter(None, earlier), None)
        if guess := guess or _likeliest(options, after):
            return Reading(guess, sure=False)
        # An answer that is none of the options is an attempt, and a wrong one.
        return Reading(None if declines(reply) else last.text, sure=False)
    rest = f"{_without_option(options[letter], text)}\n{after}"
    if takes_back(rest) and (corrected := _correction(options, rest)):
        return Reading(corrected, sure=False)
    if withdraws(reply[last.sentence_end :]):
        return Reading(None, sure=False)
    return Reading(letter, sure=_is_sure(question, options, reply, declared, letter))


def chosen(options: Options, answer: str) -> str | None:
    """The option that a short answer names."""
    text = _bare(_with_letters(options, answer))
    if _names_several(options, text):
        return None
    return _opening(options, text) or _likeliest(options, text)


def _with_letters(options: Options, reply: str) -> str:
    """With its letter in place of each option whose words would mislead.

    "Vitamin D" holds another option's letter, and only case or a mark parts "Tt" from "tt".
    """
    keys = [normalized(_bare(text)) for text in options.values()]
    patterns = {}
    for (letter, text), key in zip(options.items(), keys, strict=True):
        is_close = keys.count(key) > list(options.values()).count(text)
        if text not in options and (is_close or options.keys() & _CAPITAL.findall(text)):
            words = re.escape(unescaped(text.rstrip(".") or text))
            patterns[letter] = words if is_close else _but_for_case(words)
    if not patterns:
        return reply
    longest_first = sorted(patterns, key=lambda letter: -len(options[letter]))
    any_option = "|".join(f"(?P<{letter}>{patterns[letter]})" for letter in longest_first)
    emphasis = r"(?<=\*\*)\w\*\*(?!\*)"  # the stars of "**A**" are not those of the option "A*"
    whole = rf"(?<![\w-])(?!{emphasis})(?:{any_option})(?![\w+#^]|\.\d)"
    return re.sub(whole, lambda match: f"({match.lastgroup})", unescaped(reply))


def _but_for_case(pattern: str) -> str:
    """A letter that stands alone keeps its case."""
    return re.sub("[A-Za-z]{2,}", r"(?i:\g<0>)", pattern)


def _names_several(options: Options, text: str) -> bool:
    if (several := _SEVERAL.match(_letters_alone(options, text))) is None:
        return False
    named = {options.get(letter, letter) for letter in re.findall(r"\b[A-Z]\b", several[0])}
    return len(named) > 1 and not _with_text(options, text)


def _is_only_letters(text: str) -> bool:
    return _SEVERAL.fullmatch(text.rstrip(".")) is not None


def _letters_alone(options: Options, text: str) -> str:
    """With "B" for "B. Frog"."""
    for letter, option in options.items():
        words = re.escape(_bare(option).rstrip("."))
        text = re.sub(rf"\b{letter}(?:[.:)] (?i:{words})(?!\w)| \((?i:{words})\))", letter, text)
    return text


def _is_sure(
    question: Question, options: Options, reply: str, declared: list[Declaration], letter: str
) -> bool:
    last = declared[-1]
    # The option's own words may hold a "not", an "or" or a capital.
    ending = _without_option(options[letter], reply[last.start :])
    others = {o: text for o, text in options.items() if text != options[letter]}
    return (
        not _is_two_options(options, _bare(last.text))
        and all(_opening(options, _bare(one.text)) in (letter, None) for one in declared)
        and not _letters(others, _bare(ending))
        and not _quoted(others, _bare(ending))
        and stands_by(
            question,
            reply[: last.start] + ending,
            last.start,
            last.end - (len(reply) - last.start - len(ending)),
        )
    )


def _is_two_options(options: Options, text: str) -> bool:
    """Whether it is the letter of one option and the text of another, as with blood groups."""
    letter = text.rstrip(".")
    return letter in options.values() and options.get(letter, letter) != letter


def _undeclared(question: Question, options: Options, reply: str) -> Reading:
    text = _bare(reply)
    if len(_LISTED.findall(text)) > 1:  # it goes through the options, and may then choose
        kept = [
            line for line in _LISTED.findall(text) if re.search(r"(?i)\b(?:yes|correct)\b|✓", line)
        ]
        text = "\n".join([*kept[:2], _LISTED.sub("", text)])
    elif _names_several(options, text) and (len(text.split()) <= 5 or _is_only_letters(text)):
        return Reading(None, sure=False, hedged=True)
    elif (letter := _opening(options, text)) and not text.startswith(" is ", 1):
        alone = len(normalized(_without_option(options[letter], text)).strip("()[].:")) <= 1
        if alone or not is_question(text.partition("\n")[0]):
            corrected = _correction(options, text) if takes_back(text) and not alone else None
            if not corrected and withdraws(text):
                return Reading(None, sure=False)
            is_clear = alone and not is_question(text) and not _is_two_options(options, text)
            return Reading(corrected or letter, sure=is_clear)
    if declines(reply):
        named = _letters(options, text) or _quoted(options, text)
        return Reading(None, sure=is_english(question, reply) and not named and len(reply) < 300)
    return Reading(_likeliest(options, text), sure=False)


def _opening(options: Options, text: str) -> str | None:
    """The option that a text opens with, or consists of."""
    match = _OPENING.match(text)
    letter = (match[1] or match[2]).upper() if match else None
    if letter in options and len(normalized(text).strip("()")) == 1:
        return letter
    if by_text := _with_text(options, text):
        return by_text
    if match and match[1] and not _is_letter(text, match.start(1)):
        return None
    # "A is wrong" opens with a letter too. The option's own words may be anything.
    refused = (
        match
        and text.startswith(" is", match.end())
        and _is_refused(text, match.end() - 1, match.end())
    )
    return letter if letter in options and not refused else None


def _correction(options: Options, text: str) -> str | None:
    """The option that is put forward after the words that go back on an answer."""
    clauses = re.split(r"(?<=[.;,!\n])", text)
    start = next((at for at, clause in enumerate(clauses) if takes_back(clause)), len(clauses))
    ending = "".join(clauses[start:])
    named = _letters(options, ending, accepted=True)
    if len(ending.split()) > 4:
        named = [letter for letter in named if _is_singled_out(letter, ending)]
    return named[-1] if named else None


def _likeliest(options: Options, text: str) -> str | None:
    """The last letter that is not turned down, or else the one option whose words are there."""
    bare = _ENDS_REFUSAL.sub(r"\1.", _letters_alone(options, text))
    decided = _ALTERNATIVES.sub("", bare)  # "C or D" chooses neither
    if named := _letters(options, decided, accepted=True):
        singled_out = [letter for letter in named if _is_singled_out(letter, text)]
        marked = [letter for letter in named if f"({letter})" in text or f"ption {letter}" in text]
        return (singled_out or marked or named)[-1]
    quoted = _quoted(options, text)
    return quoted.pop() if len(quoted) == 1 and not declines(text) else None


def _is_singled_out(letter: str, text: str) -> bool:
    before = r"(?:go with|choose|pick|select|it(?:'s| is)|be|meant?|make that|so|say|leaves)"
    after = r"[^.;\nA-Z]{0,40}?\bis (?:the )?(?:right|correct|best)"
    return bool(re.search(rf"\b(?i:{before}(?: option)?) \(?{letter}\b|\b{letter}\b{after}", text))


def _letters(options: Options, text: str, accepted: bool = False) -> list[str]:
    return [
        match[0]
        for match in _CAPITAL.finditer(text)
        if match[0] in options and _is_letter(text, match.start())
        if not (accepted and _is_refused(text, *match.span()))
    ]


def _is_letter(text: str, at: int) -> bool:
    starts_sentence = text[max(0, at - 4) : at].strip(" ")[-1:] in ("", *".:!?\n")
    may_be_word = text[at] == "I" or (text[at] == "A" and starts_sentence)
    return bool(_CAPITAL.match(text, at)) and not (
        may_be_word and _GOES_ON_AS_WORD.match(text, at + 1)
    )


def _is_refused(text: str, start: int, end: int) -> bool:
    after = re.split(r"\b[A-Z]\b(?! (?:is|are)\b)", text[end : end + 79], maxsplit=1)[0]
    before = _REFUSED_BEFORE.search(text, max(0, start - 40), start)
    return bool(before or _REFUSED_AFTER.match(after))


def _bare(text: str) -> str:
    return _MARKUP.sub("", text).strip()


def _without_option(option: str, text: str) -> str:
    words = re.escape(option.rstrip("."))
    return re.sub(rf"(?i)(?<!\w){words}(?!\w)", "", text, count=1) if len(option) > 1 else text


def _with_text(options: Options, text: str) -> str | None:
    same = [letter for letter, option in options.items() if same_text(_bare(option), text)]
    if not same and (meant := _none_or_all(text)):
        same = [letter for letter, option in options.items() if _none_or_all(option) == meant]
    return same[0] if len({options[letter] for letter in same}) == 1 else None


def _none_or_all(text: str) -> str | None:
    """ "None of these" is the option "None of the above"."""
    match = _NONE_OR_ALL.fullmatch(normalized(text))
    return match[1] if match else None


def _quoted(options: Options, text: str) -> set[str]:
    """The options whose words occur in a text. "dark red" does not count as "red" too."""
    rest, found = in_symbols(normalized(text)), set()
    for letter, option in sorted(options.items(), key=lambda entry: -len(entry[1])):
        key = in_symbols(normalized(_bare(option)))
        if re.fullmatch("[a-z]?", key) or (is_symbol(option) and _bare(option) not in text):
            continue
        words = re.escape(key)
        pattern = rf"(?<![\w.^/√-]){words}(?![\w^/+#%]|[.,]\d)" if option.isascii() else words
        if any(not _is_refused(rest, *match.span()) for match in re.finditer(pattern, rest)):
            found.add(letter)
        rest = re.sub(pattern, "\0", rest)
    return found
