"""Finding the expression that a reply gives as its answer."""

import re

from sharder.records import Question
from sharder.tasks.base import Reading
from sharder.tasks.math.notation import in_symbols
from sharder.tasks.replies import (
    READ_CHARS,
    Declaration,
    declarations,
    denies,
    is_english,
    stands_by,
    withdraws,
)
from sharder.text.asking import declines, is_question

_FORMULA = re.compile(
    r"\$\$(.{1,600}?)\$\$|(?<!\\)\$((?:\\.|[^$\\]){1,600}+)\$"
    r"|\\\((.{1,600}?)\\\)|(?<!\\)\\\[(.{1,600}?)\\\]",
    re.DOTALL,
)
_WORD = re.compile(r"(?<![\\\w{])(?!sqrt|sin|cos|tan|log)[^\W\d_]{3,}")
_NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*+(?:[./]\d++)?")
_JOINS = re.compile(r"[\s$,]*+(?:\\[][()]|\\q?quad|\\text\{[^{}]*\}|and|or|\w ?=|[\s$,])*+")


def read_reply(question: Question, reply: str) -> Reading:
    reply = reply[-READ_CHARS:]
    found = [one for one in declarations(reply) if not is_question(one.sentence)]
    boxes = [one for one in found if one.boxed]
    # Words such as "the answer is" outrank a box only if they come later and hold a formula.
    stated = [(one, text) for one in found if (text := _stated(question, one, prose=not boxes))]
    if not stated:
        return _undeclared(question, reply)
    last, answer = stated[-1]
    if withdraws(reply[last.sentence_end :]) or denies(_lead_in(reply, last)):
        return Reading(None, sure=False)
    if last.boxed and len(parts := _side_by_side(reply, boxes)) > 1:
        return Reading(", ".join(parts), sure=False)
    sure = (
        (last.boxed or not _WORD.search(_FORMULA.sub("", last.sentence)))
        and len({re.sub(r"\s", "", text) for _, text in stated}) == 1
        and not re.search(r"\d", reply[last.sentence_end :])
        and stands_by(question, reply, last.start, last.sentence_end)
    )
    return Reading(answer, sure=sure)


def expression_of(answer: str) -> str:
    """Without the box, dollar signs or emphasis that a judge or a data file may leave on it."""
    if boxes := [one.text for one in declarations(answer) if one.boxed]:
        return ", ".join(boxes)
    bare = re.sub(r"\A[*` ]+|(?<![.^])\.?[*` ]{0,9}(?<!\.)\.?\Z", "", answer.strip())
    return _FORMULA.sub(lambda formula: formula[formula.lastindex or 0], bare).strip()


def _lead_in(reply: str, declaration: Declaration) -> str:
    """The words that stand right before its value."""
    if declaration.boxed:
        return reply[max(0, declaration.start - 20) : declaration.start]
    return declaration.text.partition(" ")[0]


def _stated(question: Question, declaration: Declaration, prose: bool) -> str | None:
    if declaration.boxed:
        return declaration.text
    sentence = declaration.sentence
    if formulas := _formulas(sentence):
        listed = all(map(_JOINS.fullmatch, _FORMULA.sub("\0", sentence).split("\0")[1:-1]))
        return ", ".join(formulas) if listed else formulas[-1]
    if len(_WORD.findall(sentence)) <= (1 if prose else 0) and not declines(sentence):
        return expression_of(sentence)
    return next(iter(_numbers(question, sentence)), "") if prose else None


def _side_by_side(reply: str, boxes: list[Declaration]) -> list[str]:
    """The closing boxes, if only "and", "or" or a comma parts them, as with two roots."""
    run = [boxes[-1]]
    for box in reversed(boxes[:-1]):
        if not _JOINS.fullmatch(reply, box.end, run[0].start):
            break
        run.insert(0, box)
    return list(dict.fromkeys(box.text for box in run))


def _undeclared(question: Question, reply: str) -> Reading:
    """The last line's last formula, or else its last number."""
    lines = [line for line in _FORMULA.sub(_on_one_line, reply).splitlines() if line.strip()]
    if not lines or declines(reply):
        return Reading(None, sure=is_english(question, reply) and not _has_value(reply))
    if not _WORD.search(lines[-1]):
        return Reading(expression_of(lines[-1]), sure=len(lines) == 1 and "=" not in reply)
    found = _formulas(lines[-1]) or _numbers(question, lines[-1])
    if not found and len(reply.split()) <= 2:
        return Reading(expression_of(reply), sure=False)
    return Reading(found[-1] if found else None, sure=False)


def _has_value(reply: str) -> bool:
    """Whether it has a digit outside its questions."""
    sentences = re.findall(r"[^.?!\n]++[.?!]?", reply)
    return any(re.search(r"\d", one) and not declines(one) for one in sentences)


def _numbers(question: Question, prose: str) -> list[str]:
    return [one.rstrip(",") for one in _NUMBER.findall(in_symbols(prose.lower(), question.full))]


def _formulas(text: str) -> list[str]:
    return [match[match.lastindex or 0].strip(" .,\n") for match in _FORMULA.finditer(text)]


def _on_one_line(formula: re.Match[str]) -> str:
    return formula[0].replace("\n", " ")
