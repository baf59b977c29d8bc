"""Sharding a problem statement by rule: its goal, each rule, and an example or two."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from sharder.errors import Unshardable
from sharder.records import Shard, Span
from sharder.tasks.code import syntax
from sharder.tasks.code.statement import ProblemStatement, read_statement
from sharder.text.grammar import main_verb
from sharder.text.sentences import as_sentence, masked, sentences, trimmed
from sharder.text.words import words

# The sentence that says what to write, cut into the bare goal and its details

_VERBS = (
    "return find compute calculate determine count check print output sort filter convert remove "
    "split separate concatenate insert change add perform apply evaluate generate complete decide "
    "create make build test reverse merge encode decode replace select extract solve give get "
    "multiply round flip compare maximize minimize report construct answer process implement "
    "delete swap shift rotate parse"
)
_VERB = "(?:" + "|".join(_VERBS.split()) + ")"
_FUNCTION = (
    r"(?:(?:you will )?(?:write|create|implement|complete|define|make) (?:a|an|the) (?:python )?"
    r"(?:function|program)(?: (?!that|which|to\b)\w+(?:\(\))?)?,? "
    r"(?:that|which|to) (?:will |should |can )?+"
    r"|(?:the|this|your) function (?:should |will |must |shall )?+(?!is |then |not )"
    r"|\w+ is a function that |[a-z]+_\w+ (?=takes |returns ))"
)
_DUTY = (
    r"(?:(?:your|the) (?:task|goal|job) is to "
    r"|you (?:have|need|(?:are|have been) (?:asked|tasked)) to |please (?!note))"
)
_ANY_VERB_IF_ASKED = r"(?!takes? |accepts? |receives? )(?(function)\w+|(?(duty)\w+|(?!)))"
_TEMPLATES = {"given": "You are given {}", "takes": "The function takes {}", "story": "{}"}
_GOAL = re.compile(
    rf"(?:(?:(?:you are |you're |you will be |you'll be )?given (?P<given>.+?)"
    rf"(?:[,.]| and(?= your? )|(?= return | your task ))"
    rf"|(?P<setting>in this \w+|(?:for|from|when|after|among|assuming|under) .+?),"
    rf"|(?P<story>.{{20,}}?) and(?= {_DUTY}{_FUNCTION})|problem:) (?:and |then )?)??"
    rf"(?P<duty>{_DUTY})?(?P<function>{_FUNCTION})?"
    rf"(?:(?:takes?|accepts?|receives?) (?P<takes>.+?)(?:,? and|,) (?:then )?(?={_VERB}s?\b))?"
    rf"(?P<goal>(?:{_VERB}s?(?! (?:a|the) function)|{_ANY_VERB_IF_ASKED}) .+)",
    re.I,
)
_DETAIL = re.compile(
    r",? (?P<joint>where|such that) |, (?P<also>and (?=return|if )|(?=if .* you should ))"
    r"|,? (?P<last>and then) (?!.* then )",
    re.I,
)
_SIDE_ISSUE = re.compile(r"(?:if|otherwise|since|note)\b|\w+ (?:-\d+|0|none|it)\b", re.I)


@dataclass(frozen=True)
class Goal:
    shards: list[Shard]
    """The intent, then what was cut from it."""
    rank: int
    """Higher for a sentence that is more plainly the request."""


def _read_goal(text: str, span: Span, product: str) -> Goal | None:
    """`product` is "function" or "program"."""
    if listed := re.compile(r":[ \t\r]*\n\s*").search(text, *span):
        return _goal_with_list(text, span, listed, product)
    sentence = text[span[0] : span[1]]
    # Runs of spaces are folded for matching, and `at` leads back to the original positions.
    at = [span[0] + m.start() for m in re.finditer(r"\s+|\S", sentence)] + [span[1]]
    sentence = re.sub(r"\s+", " ", sentence)
    if len(sentence) > 1000 or not (match := _GOAL.fullmatch(masked(sentence))):
        asks = re.fullmatch(r"\w.{0,1000}\S\?", sentence)
        question = f"Write a {product} that answers this: {sentence}"
        return Goal([Shard(text=question, span=span)], 3) if asks else None

    def shard(template: str, start: int, end: int) -> Shard:
        start, end = trimmed(sentence, start, end, " ,")
        said = re.sub(r" as (?:an? )?(?:input|parameter|argument)s?$", "", sentence[start:end])
        return Shard(text=as_sentence(template.format(said)), span=(at[start], at[end]))

    start, end = match.span("goal")
    details = [
        shard(template, *match.span(group))
        for group, template in _TEMPLATES.items()
        if match[group]
    ]
    cut = _DETAIL.search(masked(sentence), start)
    if cut and (template := _detail_template(sentence, start, cut)):
        details.append(shard(template, cut.end(), end))
        end = cut.start()
    verb, _, rest = sentence[start:end].rstrip(".").partition(" ")
    if details:  # what "that list" pointed at is now in another shard
        rest = re.sub(
            r"\b(to|of|in|from) (?:that|this) (?=list|string|array)", r"\1 a given ", rest
        )
        rest = re.sub(r"\b(of|from) it$", r"\1 its input", rest)
    link = "that" if re.search(r"[^s]s$", verb) else "to"
    setting = f"{sentence[slice(*match.span('setting'))]}, " if match["setting"] else ""
    setting = "" if setting.lower().startswith("in this") else setting
    intent = as_sentence(f"{setting}write a {product} {link} {verb.lower()} {rest}")
    is_answer = re.match(r"return|find|print|output|determine|count|comput|calcul", verb, re.I)
    rank = 1 + 2 * bool(is_answer) + bool(match["duty"])
    if match["function"]:  # "the function should" may only add a detail to an earlier request
        rank = 3 if re.match(r"(?:the|your) ", match["function"], re.I) else 4
    rank = 0 if _SIDE_ISSUE.match(sentence, start) else rank
    first = match.start("setting") if setting else start
    return Goal([Shard(text=intent, span=(at[first], at[end])), *details], rank)


def _goal_with_list(text: str, span: Span, colon: re.Match[str], product: str) -> Goal | None:
    """The list that a request ends in is a detail."""
    if (goal := _read_goal(text, (span[0], colon.start()), product)) is None:
        return None
    lines = [" ".join(line.split()) for line in text[colon.end() : span[1]].split("\n")]
    intent, *details = goal.shards
    pointer = re.search(r"\bthe following (\w+)", intent.text)
    if pointer is None or details[1:]:
        whole = "\n".join([goal.shards[0].text.rstrip(".") + ":", *filter(None, lines)])
        in_order = all(d.span and intent.span and d.span < intent.span for d in details)
        start = intent.span[0] if intent.span else span[0]
        shards = [Shard(text=whole, span=(start, span[1])), *details]
        return Goal(shards, min(goal.rank, 1)) if in_order else None
    listing = "\n".join([f"Use the following {pointer[1]}:", *filter(None, lines)])
    some = "certain" if pointer[1].endswith("s") else "a certain"
    intent = intent.replace(text=intent.text.replace(pointer[0], f"{some} {pointer[1]}"))
    return Goal([intent, *details, Shard(text=listing, span=(colon.end(), span[1]))], goal.rank)


def _detail_template(sentence: str, start: int, cut: re.Match[str]) -> str | None:
    """How to say what follows the cut by itself, if it can stand alone."""
    before, after = sentence[start : cut.start()], sentence[cut.end() :]
    if len(before.split()) < 3 or re.search(r"\b(?:if|whether)\b", before):
        return None
    if cut["last"]:
        return (
            "As its last step, the function {}"
            if after.split()[0].endswith("s")
            else "As the last step, {}"
        )
    if cut["also"] is not None:
        return "The function {}" if after.startswith("returns") else "{}"
    if cut["joint"].lower() == "such that":
        return None if re.search(r"number of|imum|est\b", before) else "It must be such that {}"
    return "{}" if cut[0].startswith(",") and main_verb(words(after)) is not None else None


# Examples, as messages that do not name the function

MAX_EXAMPLE_CHARS = 300

_CALL = re.compile(
    r"\b\w+ ?\((?P<given>[^\n]{0,300}?)\)"
    r"(?:[ \t]*(?:#[ \t]*)?(?:={1,3}>?|-+>|➞|→|(?:should )?returns?)[ \t]*|[ \t]*\n[ \t]*)"
    r"(?P<result>[^\n]+)"
)
_LABELLED = re.compile(
    r"(?:Input ?:\s*|For )(?P<given>\S.{0,300}?),?\s+"
    r"(?:Output ?:|the (?:output|result) should be)\s*(?P<result>[^\n]+)",
    re.S,
)
_SAMPLE = re.compile(
    r"Sample Input \d*\s+(?P<given>\S.*?)\s+Sample Output \d*\s+(?P<result>\S.*?)(?=\n\s*\n|\s*\Z)",
    re.S,
)


def _examples(statement: ProblemStatement) -> Iterator[Shard]:
    if not (spans := statement.spans("examples")):
        return
    if sample := _SAMPLE.search(statement.text, spans[0][0], spans[-1][1]):
        given, result = (sample[part].replace("\r", "") for part in ("given", "result"))
        text = f"For example, for the input\n{given}\nthe output is\n{result}"
        yield Shard(text=text, span=sample.span())
        return
    for span in spans:
        labelled = list(_LABELLED.finditer(statement.text, *span))
        for match in labelled or _CALL.finditer(statement.text, *span):
            given = _listed(match["given"]) if labelled else _named(match["given"], statement)
            if given and (result := _value(match["result"])) and len(match[0]) < MAX_EXAMPLE_CHARS:
                text = f"For example, for {given}, the result is {result}."
                yield Shard(text=text, span=(match.start(), match.start("result") + len(result)))


def _listed(given: str) -> str:
    return ", ".join(line.strip().rstrip(",").replace(" : ", " = ") for line in given.split("\n"))


def _named(given: str, statement: ProblemStatement) -> str | None:
    match syntax.parse(source := f"f({given})"):
        case ast.Module(body=[ast.Expr(value=ast.Call(func=ast.Name(), args=arguments))]):
            values = [ast.get_source_segment(source, argument) or "" for argument in arguments]
        case _:
            return None
    if len(values) != len(statement.parameters) or not all(map(_is_value, values)):
        return None
    return " and ".join(f"{n} = {v}" for n, v in zip(statement.parameters, values, strict=True))


def _value(result: str) -> str | None:
    """The value that a line begins with, if only a remark follows."""
    result = result.rstrip()
    ends = [len(result), *(m.start() for m in re.finditer(r"\.$|\s+[#(]|\.\s", result))]
    return next((result[:end] for end in ends if _is_value(result[:end])), None)


def _is_value(text: str) -> bool:
    if "#" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text) or text.endswith("."):
        return False
    if (module := syntax.parse(text)) is None or len(module.body) != 1:
        return False
    is_worked = any(isinstance(node, ast.BinOp | ast.Compare) for node in ast.walk(module))
    is_data = syntax.used(module) <= {"true", "false", "null"}
    return isinstance(module.body[0], ast.Expr) and is_data and not is_worked


# The whole statement

MAX_EXAMPLES = 2

_BULLET = re.compile(r"(?:[-*•]|\d+[.)]) +")
# A sentence that opens so means nothing without the one before it.
_LEANS_BACK = re.compile(
    r"(?:otherwise|else|if not|if so|if it|then|that is|in other words|however|but|and|or|here"
    r"|i\.e|e\.g|for (?:example|instance)|it|they|these|those|such|this (?!function)|also|next"
    r"|(?:more )?(?:formally|precisely|specifically)|after that|finally|in (?:this|that) case|where"
    r"|in particular|example)\b",
    re.I,
)
_RELATION = re.compile(r"<|>|==|\\[lg]eq?|[≤≥]")
_FRAMING = re.compile(
    r"\b(?:Moreover|Additionally|Furthermore|In this \w+), "
    r"|(?i:(?:\byou(?:r task is to| will| have been tasked to) )?"
    r"\b(?:implement|complete|create|write) (?:a|the) function\b)"
)
_SAYS_NOTHING = re.compile(r"(?:print|output|return) the (?:answer|result)\.?", re.I)


def shard_statement(full: str, is_program: bool) -> list[Shard]:
    statement = read_statement(full)
    units = _units(statement, "prose")
    product = "program" if is_program else "function"
    ranked = [(goal, unit) for unit in units if (goal := _read_goal(full, unit[0], product))]
    if not ranked:
        raise Unshardable("no sentence says what to write")
    goal, asking = max(ranked, key=lambda pair: pair[0].rank)
    shards = [*goal.shards, *(_said(statement, unit) for unit in units if unit != asking)]
    if asking[1:]:
        shards[0] = _with_sequel(statement, shards[0], asking[1:], cut=len(goal.shards) > 1)
    shards += [*_formats(statement), *_constraints(statement)]
    # Examples alone do not make a conversation of a one-line request.
    shown = _telling(list(_examples(statement)))[: MAX_EXAMPLES if shards[1:] else 1]
    shards += shown or _inputs(statement, shards)
    return [shard.replace(text=_anonymous(shard.text, statement)) for shard in shards]


def required_text(full: str) -> str:
    statement = read_statement(full)
    spans = sorted(statement.spans("prose", "input", "output", "constraints"))
    text = "\n\n".join(_laid_out(full[start:end], statement.wrapped) for start, end in spans)
    text = re.sub(rf"(?m)^{_SAYS_NOTHING.pattern}$", "", text, flags=re.I)
    return _FRAMING.sub("", _without_name(text, statement)).strip() or full


def distinctive_name(statement: ProblemStatement) -> str | None:
    """The function's name, unless it is also an ordinary word."""
    name = statement.function.name if statement.function else ""
    return name if re.search(r"_|[a-z][A-Z\d]", name) else None


def _telling(shown: list[Shard]) -> list[Shard]:
    """Examples with different results, and those of an empty input last."""
    by_result: dict[str, Shard] = {}
    for shard in sorted(shown, key=lambda s: bool(re.search(r"= (?:\[\]|''|\"\")", s.text))):
        by_result.setdefault(shard.text.rpartition(" the result is ")[2], shard)
    return list(by_result.values())


def _units(statement: ProblemStatement, kind: str) -> list[tuple[Span, ...]]:
    """The sentences of a section, each with those that cannot be parted from it."""
    units: list[tuple[Span, ...]] = []
    for span in statement.spans(kind):
        for index, (start, end) in enumerate(_pieces(statement, span)):
            if index and _leans_back(statement, start, end):
                units[-1] += ((start, end),)
            else:
                units.append(((start, end),))
    return units


def _leans_back(statement: ProblemStatement, start: int, end: int) -> bool:
    text = statement.text
    # Contest statements are edited, so a small letter shows that the sentence did not end.
    runs_on = not statement.wrapped and re.match(r" [a-z]+ [a-z]", text[start - 1 : end])
    return bool(runs_on or _LEANS_BACK.match(text, start, end) or "the above" in text[start:end])


def _pieces(statement: ProblemStatement, span: Span) -> Iterator[Span]:
    """Sentences. One that ends in a colon takes in the list, table or formula that follows."""
    text, (position, end) = statement.text, span
    while position < end:
        colon = re.compile(r":[ \t\r]*\n\s*").search(text, position, end)
        plain = _sentences(statement, position, colon.start() + 1 if colon else end)
        if colon is None:
            yield from plain
            return
        position = _end_of_list(statement, colon.end(), end)
        yield from plain[:-1]
        yield trimmed(text, plain[-1][0], position)


def _sentences(statement: ProblemStatement, start: int, end: int) -> list[Span]:
    # Docstrings often leave out the full stop before a line that opens a new sentence.
    opener = r"(?:Return|If|The|Ignore|Note|You|Assume|Otherwise|Write|Your|Keep|For)\b"
    wrapped_break = rf"\n(?=[ \t]*{opener})|(?<=\d)\n(?=[ \t]*[A-Z][a-z])"
    breaks = re.compile(wrapped_break if statement.wrapped else r"\n")
    cuts = [start, *(m.end() for m in breaks.finditer(statement.text, start, end)), end]
    return [
        (a + first, a + last)
        for a, b in pairwise(cuts)
        for first, last in sentences(statement.text[a:b])
    ]


def _end_of_list(statement: ProblemStatement, start: int, end: int) -> int:
    ending = r"\n[ \t\r]*\n(?!\s*(?:[-*•]|\d+[.)]) )"
    if statement.wrapped:
        ending += r"|\n(?= {0,4}(?:Please|Write|Return|Note|Your?|Given)\b)"
    found = re.compile(ending).search(statement.text, start, end)
    return found.start() if found else end


def _laid_out(text: str, wrapped: bool) -> str:
    """A list keeps its lines. Wrapped prose is joined."""
    lead, *rest = re.split(r"(?<=:)[ \t\r]*\n", text, maxsplit=1)
    lines = [" ".join(lead.split())] if wrapped else lead.split("\n")
    lines += rest[0].split("\n") if rest else []
    return "\n".join(" ".join(line.split()) for line in lines if line.strip())


def _said(statement: ProblemStatement, unit: tuple[Span, ...]) -> Shard:
    start, end = unit[0][0], unit[-1][1]
    start = bullet.end() if (bullet := _BULLET.match(statement.text, start, end)) else start
    text = _laid_out(statement.text[start:end], statement.wrapped)
    text = re.sub(r"^Given (?=[^,]*$)", "You are given ", text)
    text = re.sub(r"^(?:Moreover|Additionally|Furthermore|Now), ", "", text)
    as_it_is = (
        "\n" in text
        or text.endswith(" ,")
        or text.partition(" ")[0] in ("i", *statement.parameters)
    )
    return Shard(text=text if as_it_is else as_sentence(text), span=(start, end))


def _with_sequel(
    statement: ProblemStatement, intent: Shard, rest: tuple[Span, ...], cut: bool
) -> Shard:
    """Add the sentences that lean on the request. Spans may not overlap those of its details."""
    span = intent.span if cut or not intent.span else (intent.span[0], rest[-1][1])
    return Shard(text=f"{intent.text} {_said(statement, rest).text}", span=span)


def _formats(statement: ProblemStatement) -> Iterator[Shard]:
    for start, end in statement.spans("input"):
        yield Shard(text=_laid_out(statement.text[start:end], wrapped=False), span=(start, end))
    for unit in _units(statement, "output"):
        if not _SAYS_NOTHING.fullmatch((shard := _said(statement, unit)).text):
            yield shard


def _constraints(statement: ProblemStatement) -> Iterator[Shard]:
    for span in statement.spans("constraints"):
        for line in re.compile(r"\S[^\n]*(?:\n[ \t]+[a-z]+ [a-z][^\n<]*)*").finditer(
            statement.text, *span
        ):
            shard = _said(statement, (trimmed(statement.text, *line.span()),))
            if _RELATION.search(shard.text) and not re.search(r"[a-z]{2,} [a-z]{2,}", shard.text):
                bare = statement.text[slice(*shard.span or (0, 0))].rstrip(".")
                shard = shard.replace(text=f"Assume that {bare}.")
            yield shard


def _inputs(statement: ProblemStatement, shards: list[Shard]) -> list[Shard]:
    """Without an example, only the signature may have said what the function is given."""
    said = {word for shard in shards for word in re.findall(r"\w+", shard.text.lower())}
    names = statement.parameters
    if not names or (len(names) == 1 and said & {"given", "takes", "input"}):
        return []
    return [Shard(text=f"The function takes {' and '.join(names)}.")]


def _anonymous(text: str, statement: ProblemStatement) -> str:
    if stub := syntax.stub_of(statement.text):
        helpers = {function.name for function in syntax.functions(stub[0])[:-1]}
        if helpers & set(re.findall(r"\w+", text)):
            raise Unshardable("it refers to code that only the original shows")
    return _without_name(text, statement)


def _without_name(text: str, statement: ProblemStatement) -> str:
    if statement.function is None:
        return text
    name = re.escape(statement.function.name)
    text = re.sub(rf"\b(function),? (?:called |named )?`?{name}\b`?(?:\([^()]*\))?", r"\1", text)
    text = re.sub(rf"\b{name}(?=\()", "f", text)
    if re.search(rf"\b{name}\(n\b", statement.text) or distinctive_name(statement):
        text = re.sub(rf"(?i)\b(the ){name} (?=(?:number )?sequence|function)", r"\1", text)
    if distinctive_name(statement):
        text = re.sub(rf"^{name}\b", "The function", text)
        text = re.sub(rf"\b{name}\b", "the function", text)
    return text
