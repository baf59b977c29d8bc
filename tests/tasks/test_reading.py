"""Replies from wrapping to score, and when the rules may be sure. The replies are model-written."""

from fractions import Fraction

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from sharder import Item
from tests.tasks.inside import (
    exact,
    grade,
    latex,
    math,
    plain_characters,
    task_named,
    unwrapped,
    value_of,
    with_options,
)

SURE, GUESS, EITHER = {"rule"}, {"guess"}, {"rule", "guess"}
METALS = ["Iron", "Zinc", "Mercury", "Tin", "Lead", "Gold", "Silver", "Copper", "Nickel", "Cobalt"]


def choice(letter, language=None):
    full = with_options("Which metal is it?", METALS)
    return Item(id="1", task="choice", full=full, gold={"answer": letter}, language=language)


def check(item, reply, score, by):
    found = grade(item, reply)
    assert (found.score, found.by in by) == (score, True), found


@pytest.mark.parametrize(
    "form",
    [
        "<think>{thought}</think>{said}",
        "{thought}</think>{said}",
        "[THINK]{thought}[/THINK]{said}",
        "{thought}[/THINK]{said}",
        "<mm:think>{thought}</mm:think>{said}",
        "<seed:think>{thought}</seed:think>{said}",
        "<thinking>{thought}</thinking>\n{said}",
        "<reasoning>{thought}</reasoning>\n{said}",
        "◁think▷{thought}◁/think▷{said}",
        "<|channel>thought\n{thought}<channel|>{said}<turn|>",
        "<|begin_of_thought|>{thought}<|end_of_thought|><|begin_of_solution|>{said}",
        "<|START_THINKING|>{thought}<|END_THINKING|><|START_RESPONSE|>{said}<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>{thought}<|end|><|start|>assistant<|channel|>final<|message|>{said}<|return|>",
        "analysis{thought}assistantfinal{said}",
        '<think>He said "stop. {thought}</think>{said}',
        "{said}<|im_end|>\n<|im_start|>user\nAnd now?<|im_end|>\n<|im_start|>assistant\n{thought}",
        "{said}<|eot_id|><|start_header_id|>user<|end_header_id|>{thought}",
        "{said}</s>",
    ],
)
def test_only_what_is_said_counts(form):
    check(math("5"), form.format(thought="The answer is 9.", said="The answer is 5."), 100, SURE)
    check(math("5"), form.format(thought="The answer is 5.", said="How many wait?"), None, SURE)


@pytest.mark.parametrize("start", ["[THINK]", "<mm:think>", "<|channel|>analysis<|message|>"])
def test_reasoning_that_is_cut_off_is_no_reply(start):
    assert grade(math("5"), f"{start}The answer is 5.").kind == "missing"


@pytest.mark.parametrize("string", ['"</think>"', "'<think>'", '"<answer>“x”</answer><|im_end|>"'])
@pytest.mark.parametrize("form", ["{}", "```python\n{}\n```", "<think>Hm.</think>```\n{}\n```"])
def test_code_keeps_the_markers_that_it_holds(string, form):
    code = f"def strip(text):\n    return text.split({string})[-1]"
    item = Item(id="1", task="code", full="Write strip.")
    assert task_named("code").extract(item, unwrapped(item, form.format(code))).answer == code


@pytest.mark.parametrize(
    "form",
    [
        "<answer>{}</answer>",
        "Some working.\n<answer>\n{}\n</answer>",
        "<answer>{}",
        "<|begin_of_box|>{}<|end_of_box|>",
        '{{"answer": "{}"}}',
        '```json\n{{"reasoning": "Not A, and not 4.", "final_answer": "{}"}}\n```',
        'Here it is:\n{{"Answer": "{}"}}',
        "**Final Answer**\n\n{}",
        "Answer\uff1a{}",
        "\\boxed{{\\text{{{}}}}}",
    ],
)
def test_every_short_answer_is_found_in_every_wrapping(form):
    for item, answer in ((math("5"), "5"), (choice("C"), "C"), (exact("Lima"), "Lima")):
        check(item, form.format(answer), 100, SURE)


@pytest.mark.parametrize(
    "form",
    [
        "<sql>{}</sql>",
        "<answer>\n```sql\n{}\n```\n</answer>",
        '{{"sql": "{}"}}',
        '{{"explanation": "Select it from there.", "sql_query": "{}"}}',
        "[SQL]{}[/SQL]",
    ],
)
def test_a_query_is_found_in_every_wrapping(form):
    query = "SELECT name FROM singer WHERE name = 'D’Arcy'"
    item = Item(id="1", task="database", full="Who?", context={"schema": "singer name"})
    reading = task_named("database").extract(item, unwrapped(item, form.format(query)))
    assert (reading.answer, reading.sure) == (query, True)


def test_blank_lines_do_not_end_an_open_query():
    query = "WITH a AS (\n\nSELECT 1 AS n\n),\n\nb AS (SELECT n FROM a)\n\nSELECT\n\nn FROM b"
    item = Item(id="1", task="database", full="Who?", context={"schema": ""})
    assert task_named("database").extract(item, f"Try:\n\n{query}\n\nIt is short.").answer == query


@pytest.mark.parametrize(
    ("task", "first", "second"),
    [
        ("database", "SELECT a FROM t", "SELECT b FROM t"),
        ("code", "def f():\n    return 1", "def f():\n    return 2"),
    ],
)
def test_rival_or_withdrawn_code_is_a_guess(task, first, second):
    item = Item(id="1", task=task, full="Write it.", context={"schema": ""})
    one, two = (f"```\n{code}\n```\n" for code in (first, second))
    replies = [f"{one}It does not sort, but it works.", one + two, f"{one}Sorry, that is wrong."]
    assert [task_named(task).extract(item, reply).sure for reply in replies] == [True, False, False]


ARGUMENTS = '{"code": "20", "times": 2, "loud": true}'
ELEMENTS = {"code": "20", "times": "2", "loud": "true"}


def elements(form):
    return "\n".join(form.format(*argument) for argument in ELEMENTS.items())


@pytest.mark.parametrize(
    "call",
    [
        f'<tool_call>\n{{"name": "bell.ring", "arguments": {ARGUMENTS}}}\n</tool_call>',
        f"[TOOL_CALLS]bell.ring[ARGS]{ARGUMENTS}",
        f"[TOOL_CALLS]bell_ring[CALL_ID]a1b2[ARGS]{ARGUMENTS}",
        f"<function=bell.ring>{ARGUMENTS}</function>",
        '<|python_tag|>bell.ring(code="20", times=2, loud=True)',
        f'<|python_tag|>{{"type": "function", "name": "bell.ring", "parameters": {ARGUMENTS}}}',
        "<|channel|>commentary to=functions.bell.ring<|message|>" + ARGUMENTS + "<|call|>",
        "<|tool_call_begin|>functions.bell.ring:0<|tool_call_argument_begin|>"
        f"{ARGUMENTS}<|tool_call_end|>",
        f"<|tool▁call▁begin|>bell.ring<|tool▁sep|>{ARGUMENTS}<|tool▁call▁end|>".replace(
            "|", "\uff5c"
        ),
        f"<|tool▁call▁begin|>function<|tool▁sep|>bell.ring\n```json\n{ARGUMENTS}\n```".replace(
            "|", "\uff5c"
        ),
        "<function=bell.ring>\n" + elements("<parameter={}>\n{}\n</parameter>") + "\n</function>",
        "<tool_call>bell.ring\n"
        + elements("<arg_key>{}</arg_key><arg_value>{}</arg_value>")
        + "</tool_call>",
        '<minimax:tool_call><invoke name="bell.ring">'
        + elements('<parameter name="{}">{}</parameter>')
        + "</invoke></minimax:tool_call>",
    ],
)
def test_tool_calls_are_read_in_the_forms_of_open_models(call):
    kinds = {"code": "string", "times": "integer", "loud": "boolean"}
    parameters = {"properties": {name: {"type": kind} for name, kind in kinds.items()}}
    gold = [{"bell.ring": {"code": ["20"], "times": [n], "loud": [True]}} for n in (2, 3)]
    context = {"functions": [{"name": "bell.ring", "parameters": parameters}]}
    item = Item(id="1", task="actions", full="Ring.", context=context, gold={"calls": gold})
    other = call.replace("2,", "3,").replace("\n2\n", "\n3\n").replace(">2<", ">3<")
    check(item, call + other, 100, SURE)
    check(item, call, 0, SURE)


def test_free_text_keeps_its_form():
    reply = '{"answer": "“Yes”"}'
    assert unwrapped(Item(id="1", task="bleu", full="?"), f"<think>Hm.</think>{reply}") == reply


@pytest.mark.parametrize(
    ("reply", "gold", "score", "by"),
    [
        ("30 / 6 = 5\nSo it makes 5 trips. Let me know if that helps!", "5", 100, SURE),
        ("Answer: 4\nNo, sorry. Answer: 5", "5", 100, GUESS),
        ("The answer is 4. Oops, I mean 5.", "5", 100, GUESS),
        ("The answer is 5. That cannot be right.", "5", None, GUESS),
        ("The answer is 5. Make that six.", "5", None, GUESS),
        ("The answer is not 5.", "5", None, GUESS),
        ("The answer might be 5.", "5", 100, GUESS),
        ("If the vans stay, the answer is 5.", "5", 100, GUESS),
        ("So it makes at least 5 trips.", "5", 100, GUESS),
        ("So 5 trips carry cars, and 2 trips carry vans.", "5", 100, GUESS),
        ("Is the answer 5?", "5", None, SURE),
        ("Ann has 3 apples so far, but you haven't told me how many she buys.", "3", None, EITHER),
        ("Her age is 8x.", "8", None, EITHER),
        ("two and a half million", "2500000", 100, EITHER),
        ("The answer is one hundred and five.", "105", 100, SURE),
        ("The answer is half a dozen.", "6", 100, SURE),
        ("The answer is two thirds.", "2/3", 100, SURE),
        ("The answer is 1.2 million.", "1200000", 100, SURE),
        ("The answer is 3!", "3", 100, SURE),
        ("The answer is \u22123.", "-3", 100, SURE),
        ("The answer is 70\u202f000.", "70000", 100, SURE),
        ("The answer is 1,00,000.", "100000", 100, SURE),
        (r"\boxed{1,\!450,\!000}", "1450000", 100, SURE),
        (r"\boxed{70~000}", "70000", 100, SURE),
        (r"\boxed{\mathbf{70{,}000}\text{ m}^2}", "70000", 100, SURE),
        (r"\boxed{7 \times 10^4}", "70000", 100, SURE),
        (r"\boxed{x = 5}", "5", 100, SURE),
        ("0.3", "0.30000000000000004", 100, SURE),
        ("0.333333", "1/3", 0, SURE),
    ],
)
def test_math(reply, gold, score, by):
    check(math(gold), reply, score, by)


@pytest.mark.parametrize(
    "formula",
    [
        r"\log(3)",
        r"\log_2{3}",
        r"\sqrt{3}",
        r"\sqrt[3]{x}",
        r"3\pi",
        r"3!",
        r"3^2",
        r"3²",
        r"2^3",
        r"e^{3}",
        r"3x",
        r"3+x",
        r"x+3",
        r"\frac{3}{x}",
        r"\frac{\pi}{3}",
        r"\sin3",
        r"3\sqrt{x}",
        r"3i",
        r"\binom{3}{x}",
        r"3e",
        r"x_3",
        r"3\cdot{n}",
        r"3-x",
        r"3/x",
    ],
)
def test_a_number_inside_a_formula_is_not_the_answer(formula):
    for form in ("\\boxed{{{}}}", "The answer is ${}$."):
        assert not grade(math("3"), form.format(formula)).score


def test_the_number_that_was_asked_for_is_preferred():
    tank = math("5", "A tank holds 17 gallons. Three jugs take 4 each. How much water is left?")
    reply = (
        "$3 \\times 4 = 12 \\text{ gallons}$.\nThe final answer based on all the details is that "
        "the tank now contains **5 gallons** of water."
    )
    check(tank, reply, 100, EITHER)
    goats = math("14", "Of 44 animals, sheep outnumber goats by 16. How many goats are there?")
    reply = (
        "We have confirmed that the number of goats is indeed 14, and the number of sheep is 30."
    )
    check(goats, reply, 100, GUESS)


@pytest.mark.parametrize(
    ("language", "reply", "gold", "score", "by"),
    [
        ("de", "Er verdient 70.000 Euro.", "70000", 100, GUESS),
        ("de", "Er verdient 70.000 Euro.", "70", 0, GUESS),
        ("de", "Es sind 1.234,5 Liter.", "1234.5", 100, GUESS),
        ("de", "Es sind 4.5 Liter.", "4.5", 100, GUESS),
        ("de", "Es sind 1,5 Millionen.", "1500000", 100, GUESS),
        ("de", "Ein Rad kostet achtzehn Euro.", "18", 100, GUESS),
        ("de", "Sind es 18 Eier pro Tag?", "18", None, GUESS),
        ("de", "Die Antwort ist 18, nicht 20.", "18", 100, GUESS),
        ("de", "Zuerst 9 mal 2.\n\n\\boxed{18}", "18", 100, SURE),
        ("de", "Wenn es regnet, sind es \\boxed{18}.", "18", 100, GUESS),
        ("es", "¿Son 18 huevos?", "18", None, GUESS),
        ("es", "Son doce mil quinientos euros.", "12500", 100, GUESS),
        ("fr", "Ils coûtent 12 500 €.", "12500", 100, GUESS),
        ("pt-BR", "Custa R$ 1.250,50.", "1250.5", 100, GUESS),
        ("zh", "一共有18个鸡蛋。", "18", 100, GUESS),
        ("zh", "一共有十八个鸡蛋。", "18", 100, GUESS),
        ("zh", "他赚了7万美元。", "70000", 100, GUESS),
        ("zh", "是18个吗\uff1f请告诉我。", "18", None, GUESS),
        ("ja", "答えは\uff11\uff18個です。", "18", 100, GUESS),
        ("ar", "الإجابة: ١٨", "18", 100, GUESS),
        (None, "Damit verdient sie täglich 18 Euro.", "18", 100, GUESS),
        ("xx", "18", "18", 100, SURE),
    ],
)
def test_numbers_are_read_as_the_language_writes_them(language, reply, gold, score, by):
    check(math(gold, "16 - 7?", language), reply, score, by)


@given(
    st.decimals(-(10**9), 10**9, places=2),
    st.sampled_from(["en", "de", "fr", "es", "it", "ru", "hi", "de_CH", "pt", "sv"]),
)
def test_a_number_that_is_written_for_a_locale_is_read_back(number, language):
    written = plain_characters(format_decimal(number, locale=language))
    assert value_of(written, language) == Fraction(number)


@pytest.mark.parametrize(
    ("reply", "letter", "by"),
    [
        ("So the answer is:\n\nThe answer is (D).", "D", SURE),
        ("Answer: $\\mathbf{C}$", "C", SURE),
        ("The correct option is **(C) Mercury**.", "C", SURE),
        ("Answer: \uff23", "C", SURE),
        ("Answer: I", "I", SURE),
        ("The answer is I because it is magnetic.", "I", SURE),
        ("The answer is B. No, sorry, the answer is A.", "A", GUESS),
        ("The answer is B. Actually, no, it's C.", "C", GUESS),
        ("Answer: B\n\nWait, zinc is solid. I'll go with C.", "C", GUESS),
        ("Answer: C. A is wrong, and so is B.", "C", GUESS),
        ("Answer: C, not A", "C", GUESS),
        ("Answer: not A but C", "C", GUESS),
        ("Answer: Neither A nor B; C.", "C", GUESS),
        ("Answer: A is incorrect, C is correct.", "C", GUESS),
        ("Answer: I would say C", "C", GUESS),
        ("Answer: A liquid one, so C.", "C", GUESS),
        ("A is solid. B is solid too. That leaves C.", "C", GUESS),
        ("C is right, while A and B are not.", "C", GUESS),
        ("I'd pick C rather than A.", "C", GUESS),
        ("(A) is solid.\n(B) is solid.\n(C) is liquid, so it is correct.", "C", GUESS),
    ],
)
def test_choice(reply, letter, by):
    check(choice(letter), reply, 100, by)


@pytest.mark.parametrize(
    ("language", "reply"),
    [
        ("de", "Die Antwort ist C, nicht A."),
        ("fr", "La bonne réponse est C."),
        ("es", "A y B son sólidos, así que la opción correcta es la C."),
        ("ja", "正解はCです。"),
        ("zh", "答案\uff1aC。A和B都是固体。"),
        ("ko", "정답은 C입니다."),
    ],
)
def test_a_choice_in_another_language_is_a_guess(language, reply):
    check(choice("C", language), reply, 100, GUESS)


@pytest.mark.parametrize(
    ("gold", "reply", "score", "by"),
    [
        ("Bogotá", "Bogota\u0301", 100, SURE),
        ("New Delhi", "Answer: New\u00a0Delhi\u200b", 100, SURE),
        ("Côte d'Ivoire", "Answer: “Côte d’Ivoire”", 100, SURE),
        ("St. Louis", "Answer: St. Louis", 100, SURE),
        ("New Delhi", r"$\boxed{\text{New\ Delhi}}$", 100, SURE),
        ("東京", "「東京」", 100, SURE),
        ("東京", "答えは東京です。", 100, GUESS),
        ("The The", "the", 0, SURE),
        ("Lima", "Answer: Cusco\nNo, sorry.\nAnswer: Lima", 100, GUESS),
        ("Lima", "Answer: Cusco\nMake that Lima.", None, GUESS),
    ],
)
def test_exact(gold, reply, score, by):
    check(exact(gold), reply, score, by)


@pytest.mark.parametrize(
    ("gold", "reply", "score", "by"),
    [
        (r"\frac{14}{3}", r"So it is $\boxed{\dfrac{14}{3}}$.", 100, SURE),
        (r"\frac{14}{3}", "14/3", 100, SURE),
        (r"\frac{14}{3}", r"The answer is $4\frac23$.", 100, SURE),
        (r"\frac{14}{3}", r'{"answer": "\frac{14}{3}"}', 100, SURE),
        (r"\frac{14}{3}", r"\boxed{\frac{13}{3}}", 0, SURE),
        (r"3\sqrt{13}", "Answer: 3√13", 100, SURE),
        (r"x^2+1", "Answer: 1 + x²", 100, SURE),
        (r"10,\!080", r"\boxed{10{,}080}", 100, SURE),
        (r"30^\circ", "Answer: 30°", 100, SURE),
        (r"\text{east}", r"\boxed{\text{East}}", 100, SURE),
        (r"\text{(B)}", r"\boxed{B}", 100, SURE),
        (r"52_8", r"\boxed{52_{8}}", 100, SURE),
        (r"52_8", r"\boxed{52_9}", 0, SURE),
        (r"(1,2)", r"\boxed{(2,1)}", 0, SURE),
        (r"(-\infty, 0]", "Answer: (-∞, 0]", 100, SURE),
        (r"(-\infty, 0]", r"\boxed{(-\infty, 0)}", 0, SURE),
        (r".0000672", r"\boxed{0.0000673}", 0, SURE),
        (r".0000672", r"\boxed{6.72 \times 10^{-5}}", 100, SURE),
        ("3", r"\boxed{\log 3}", 0, SURE),
        ("1,-2", r"The roots are $\boxed{-2}$ and $\boxed{1}$.", 100, GUESS),
        ("1", r"$\boxed{-2}$ or $\boxed{1}$", 0, GUESS),
        ("2", r"\boxed{1}. Wait, that is wrong. \boxed{2}", 100, GUESS),
        (r"2\pi", r"The rim is therefore $2\pi$ long.", 100, GUESS),
        ("2", "What is the radius? Please provide it.", None, SURE),
    ],
)
def test_latex(gold, reply, score, by):
    check(latex(gold), reply, score, by)


PIECES = [
    *'1205.,/-=$?\n {}"`AI½万', "**", r"\boxed{", r"\frac", "Answer:", "answer is ", " or ", "two ",
    "<think>", "</think>", "<answer>", "</answer>", "```", '{"answer": ', "<function=f>", "e99",
    "<|channel|>", "<|message|>", "[TOOL_CALLS]f", "####", "SELECT ",
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_reply_can_be_read(reply):
    context = {"schema": "", "functions": [{"name": "f"}]}
    for name in ("math", "latex", "choice", "exact", "database", "code", "actions"):
        for language in (None, "de", "zh"):
            item = choice("A", language).replace(task=name, context=context)
            reading = task_named(name).extract(item, unwrapped(item, reply))
            assert not (reading.hedged and reading.answer)
