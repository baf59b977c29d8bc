"""What is ignored in an answer never makes two values equal. The replies are model-written."""
# ruff: noqa: E501, RUF001 - a row a gold answer; the characters that look like others are meant

import pytest
from hypothesis import assume, given, seed, settings
from hypothesis import strategies as st

from sharder import Item
from tests.tasks.inside import exact, grade, latex, math, with_options


def misgraded(item, right, wrong, form="{}"):
    """The replies that get the other verdict."""
    verdicts = dict.fromkeys(right, True) | dict.fromkeys(wrong, False)
    return [r for r in verdicts if (grade(item, form.format(r)).score == 100) != verdicts[r]]


def choice(options, letter):
    full = with_options("Which is it?", options)
    return Item(id="1", task="choice", full=full, gold={"answer": letter})


# fmt: off
FORMULAS = [
    (r"3.2 \times 10^{-19}", ["3.2e-19", r"32\cdot10^{-20}", "3.2×10⁻¹⁹", r"3.2\times10^{-19}\text{ C}"],
     [r"1.6 \times 10^{-19}", r"3.2 \times 10^{-18}", r"3.2 \times 10^{19}", "0"]),
    ("0", ["0.0", "-0", "x = 0"], ["10^{-30}", "0.0000001", r"e^{-100}", r"\emptyset"]),
    ("2^{100}", [r"4^{50}"], ["2^{100}+1", r"1.267651 \times 10^{31}"]),
    (r"\frac{1}{100!}", [], [r"\frac{1}{99!}"]),
    (r"\frac13", ["0.333333", r"0.\overline{3}", "⅓"], ["0.33", "0.333334", r"-\frac13"]),
    ("1234567.5", ["1,234,567.5", r"\frac{2469135}{2}"], ["1234567.6", "1234567"]),
    ("0.1234567", [], ["0.1234568"]),
    (r"\pi r^2 h", [r"h r^2 \pi", r"V = \pi r^2 h"], [r"\pi r^2", r"\pi R^2 h", r"\pi r^2 l", r"\pi r h"]),
    ("R+r", ["r + R"], ["2r", "2R", "R-r"]),
    (r"\frac{GMm}{r^2}", [r"G\frac{mM}{r^2}"], [r"\frac{Gm^2}{r^2}", r"\frac{gMm}{r^2}"]),
    ("mgh", ["m g h", "hgm"], ["mg", "Mgh"]),
    ("abc", ["cba"], ["ab"]),
    ("ad - bc", ["da - cb", "-bc + ad"], ["bc - ad"]),
    ("2d + 1", ["1 + 2 d"], ["3"]),
    ("I R", ["R I"], ["i R"]),
    ("2 s", ["2s", r"s \cdot 2"], ["2", "2S"]),
    ("5", [r"5\text{ cm}", "5 cm", "5 apples", r"5\,\mathrm{m/s}", r"\textbf{5}", "x=5", r"\$5"],
     ["5m", "5 t", "5!", r"5\text{ million}", r"5\text{ or more}", "5i", r"5\mathrm{e}", r"\pm 5", "x<5", "5_8"]),
    (r"15\mbox{ cm}^2", ["15", r"15\text{ square centimeters}", "15 cm^2"],
     [r"15\text{ m}^2", r"15\text{ cm}^3", r"15\text{ cm}"]),
    (r"30^\circ", ["30", r"30\text{ degrees}", r"30^{\circ}"], [r"-30^\circ"]),
    (r"90^\circ", [r"90\text{ deg}"], [r"90\text{ radians}"]),
    (r"-7^\circ\text{C}", [r"-7^\circ C", r"-7\text{ degrees Celsius}", r"-7^\circ"], [r"-7^\circ\text{F}"]),
    (r"6 \times 10^{-9}", ["6 x 10^-9"], []),
    ("A^T", [], ["A"]),
    (r"\gamma", [], [r"\Gamma"]),
    (r"\frac{dy}{dx}", [], [r"\frac{y}{x}"]),
    ("f'(x)", [r"f^{\prime}(x)"], ["f(x)", "f''(x)"]),
    (r"\Omega", [], [r"\omega"]),
    ("x_1", ["x_{1}"], ["x_2", "x", "X_1"]),
    ("x^2+x", ["x(x+1)"], ["x(x-1)"]),
    ("6+9i", ["9i+6", r"3(2+3\mathrm{i})"], ["6-9i", "6+9"]),
    (r"\sin^2 x", [r"1-\cos^2 x"], [r"\sin x^2", r"\cos^2 x"]),
    ("4:30", ["04:30", r"4:30\text{ p.m.}"], ["2:15", r"\frac{2}{15}", "4:03", "8:60"]),
    (r"4:30\text{ p.m.}", [r"\text{4:30 p.m.}", r"4:30\text{ PM}"], [r"4:30\text{ a.m.}"]),
    ("1:2:3", ["1 : 2 : 3"], ["1:3:2"]),
    (r"\text{Leon}", ["leon"], ["Noel", r"\text{Noel}"]),
    ("Leon", [r"\text{Leon}"], ["Noel"]),
    ("ACB", [], ["ABC"]),
    (r"\text{Co}", ["Co"], [r"\text{CO}"]),
    ("0.25", [r"25\%", r"\frac14"], [r"0.25\%", "25"]),
    (r"25\%", ["25", "0.25", r"25\text{ percent}"], [r"0.25\%", "2.5"]),
    (r"(-\infty, 5)", ["x < 5", "5 > x", r"\{x : x<5\}", r"\{x \in \mathbb{R} \mid x < 5\}", r"x \in (-\infty,5)", r"-\infty < x < 5"],
     [r"x \le 5", "x > 5", "x < -5", "2x < 10", "5", r"(-\infty, 5]"]),
    (r"x \ge 2", [r"[2,\infty)", r"2 \leq x", "x >= 2", "x ≥ 2"], ["x > 2", r"y \ge 2", r"x+1 \ge 3", "2", "x=2"]),
    ("[-2,7)", [r"-2 \le x < 7", r"7 > x \geqslant -2", r"x \ge -2 \text{ and } x < 7"],
     [r"-2 < x \le 7", r"x \ge -2 \text{ or } x < 7", "-2, 7", "(-2,7)"]),
    (r"(0.5, 1]", [r"\frac12 < x \le 1", r"(\frac12,1]"], ["(1, 0.5]"]),
    (r"(-\infty,-6)\cup(6,\infty)", [r"x<-6 \text{ or } x>6", "x > 6, x < -6", r"x<-6 \lor x>6", r"\mathbb{R}\setminus[-6,6]"],
     ["x>6", "-6<x<6", r"x<-6 \text{ and } x>6", "x^2>36", r"x\le-6 \text{ or } x\ge6"]),
    (r"(-\infty,3)\cup(3,\infty)", [r"x \neq 3", r"\mathbb{R}\setminus\{3\}"], ["x = 3"]),
    (r"(a, \infty)", ["x > a", "a < x"], [r"x \ge a", "x < a", "x > b"]),
    ("[a, b)", [r"a \le x < b"], ["a < x < b"]),
    ("x=5", ["5", "5=x"], ["y=5", "2x=10", "x=-5"]),
    ("y = 2x + 3", ["2x - y + 3 = 0", "2x+3"], ["y = 2x - 3", "x = 2y + 3"]),
    ("x^2+y^2=1", ["y^2 = 1 - x^2"], ["1", "x^2+y^2<1"]),
    ("x+y<2", ["2>y+x"], ["x+y>2", r"x+y\le2"]),
    ("x=1, y=2", ["y=2, x=1", "(1,2)"], ["x=2, y=1", "2, 1"]),
    ("1,-2", ["-2, 1", r"\{1,-2\}", r"x=1 \text{ or } x=-2"], ["1", "1,2", r"1,-2,\ldots", "1,-2,3"]),
    (r"1 \pm \sqrt{19}", [r"1+\sqrt{19}, 1-\sqrt{19}"], [r"1+\sqrt{19}"]),
    ("(1,2)", ["1, 2", "(x,y)=(1,2)"], [r"\{1,2\}", "[1,2]", "2, 1"]),
    (r"\begin{pmatrix} 1/5 \\ d \end{pmatrix}", [r"\begin{bmatrix} 0.2 \\ d \end{bmatrix}"],
     [r"\begin{pmatrix} d \\ 1/5 \end{pmatrix}"]),
]
COLD = "It is 4 degrees and gets 14 degrees colder. What is the temperature then?"
NUMBERS = [
    (COLD, "-10",
     ["The answer is minus 10.", "It is 10 below zero.", "It drops to minus 10 degrees.", "Answer: - 10",
      "It is ten degrees below zero.", "So it is **10°C below zero**.", "Answer: negative 10", "negative ten",
      r"\boxed{-\,10}", r"\boxed{\text{minus } 10}", "4 - 14 = - 10", "4 minus 14 is minus 10.", "Answer: —10"],
     ["The answer is 10.", "It is 10 above zero.", "Answer:\n- 10 degrees", "The answer is ±10."]),
    (COLD, "10", ["It is 10 degrees above zero.", "20 minus 10 is 10.", "Answer:\n- 10 degrees"],
     ["The answer is negative 10.", "minus 10", "It is 10 degrees below zero.", r"\boxed{- 10}", r"\boxed{\pm 10}",
      "The answer is -(10).", "The answer is ±10.", "Answer: negative $10", "The answer is - 10.", "The answer is 10‰."]),
    ("How many degrees below zero is it?", "10", ["It is 10 degrees below zero."], []),
    ("One of 4 beads is red. What is the probability of red?", "0.25",
     ["25%", "The probability is 25 percent.", r"\boxed{25\%}", "It is 0.25 (25%).", "So it is 25%, or 1/4.",
      "The answer is twenty-five percent.", "The chance is 1 in 4.", "It is 1 out of 4."], ["The chance is 1 in 5.", "0.25%", "25", "The answer is 2.5%.", "The answer is 1/4%."]),
    ("7 of 2000 fail. What percentage fails?", "0.35", ["0.35%", "0.35"], ["35%"]),
    ("What is the interest rate?", "5", ["The rate is 5%."], ["0.05%"]),
    ("What share walks?", "35%", ["35%", "35", "0.35"], ["0.35%", "3500%"]),
    ("20% of 60 pupils walk. How many walk?", "12", ["12 pupils, or 20%, walk."], ["The answer is 12%.", "1200%"]),
    ("A snail climbs 3 m a day. On which day is it out?", "12",
     ["The answer is day 12.", "Answer: Day 12", "It gets out on the 12th day.", "The answer is the twelfth day.",
      "On day 11 it is near. So it gets out on day 12.", r"\boxed{12^{\text{th}}}"],
     ["Day 12: 30 m\nDay 13: 33 m\nSo it is out on day 13."]),
    ("When is it done?", "12", ["The answer is week 12.", "Answer: March 12", "The answer is the 12th."],
     ["Answer:\nStep 12: add them."]),
    ("A teacher hands out 120 stickers, 6 to each. How many pupils are there?", "20",
     ["120 / 6 = 20\nSo there are 20 pupils. Shall I go on?", "If each got 6, there are 20 pupils.",
      "120 / 6 = 20. Is there anything else?", "So 20 pupils come at 8 a.m. and get 6 each."],
     ["The answer is more than 20.", "The answer is half of 20.", "The answer is 20 squared.",
      "The answer is not 20.", "It can't be 20.", "The answer is 20. No, that is wrong.", r"\boxed{20} Scratch that.",
      "The answer is 20. Make that 24.", "Suppose 120 / 6 = 20. But what does each one get?",
      "A class often has 20 or so. Which school is it?", "If there are 20 pupils, fine. We cannot tell yet.",
      "120 / 6 = 20\nThe right sum is\n20 + (3 × 4)"]),
    ("A glove costs one dollar. What does a pair cost?", "2", ["A pair costs 2 dollars.", "+2", "Two gloves cost $2."],
     ["There are 2 things I need first.", "Let x be the price. A pair has 2 gloves. So multiply.", "Maybe 2, maybe 3.",
      "It takes 2, but the price is missing.", "The answer is -(-2).", "It reads minus 2.", "- 2"]),
    ("28 of 80 walk. What percentage walks?", "35", ["The answer is 0.35 (35%).", "35 per cent"], ["0.35", "0.35%"]),
    ("Of 12 eggs, 6 break. How many are left?", "6", ["6 are left.", "There are 6 eggs left. Enjoy!"],
     ["Got it, 6 break. Thanks for telling me.", "Noted: 6 break. What else happens?"]),
]
TEXTS = [
    ("A*", ["**A***", r"**A\***", "`A*`", "a*."], ["A", "**A**", "A+"]),
    ("A", ["**A**", "*A*", "a"], ["A*", "A'", "A+"]),
    ("__init__", ["`__init__`", "**__init__**", r"\_\_init\_\_"], ["init", "_init_", "__init"]),
    ("init", ["**init**"], ["__init__", "_init"]),
    ("*args", ["`*args`"], ["args", "**args"]),
    ("x²", ["x^2"], ["x2", "x³", "x"]),
    ("102", [], ["10²"]),
    ("11/2", [], ["1½"]),
    ("H2O", ["H₂O", "h2o"], ["H2O2"]),
    ("5!", [], ["5"]),
    ("5", ["5."], ["5!", "5'", ".5", "-5"]),
    ("println!", ["`println!`"], ["println"]),
    ("f'", [], ["f", "f''"]),
    ("..", [], ["...", "."]),
    ("*", [], ["**"]),
    ("Maße", [], ["Masse"]),
    ("Paris", ["paris", "PARIS", "Paris!", '"Paris".', "**Paris.**", "__Paris__"], ["Pari", "The answer is not **Paris**, but Lyon."]),
    ("JavaScript", ["Javascript"], ["Java"]),
    ("Co", [], ["CO"]),
    ("Tt", [], ["TT", "tt"]),
    ("5 mW", [], ["5 MW"]),
    ("False", ["No", "no.", "false", "No, it is not."], ["Yes", "True"]),
    ("yes", ["True", "Yes, they are."], ["No"]),
]
OPTIONS = [
    (["42", "36", "48", "42"], "D", ["A", "D", "42", "A or D"], ["B", "A or B"]),
    (["TT", "Tt", "tt"], "B", ["Tt", "B. Tt", "**Tt**", "It must be Tt."], ["TT", "tt", "Tt or tt", "C. tt"]),
    (["init", "__init__", "_init"], "B", ["__init__", "`__init__`"], ["init", "_init"]),
    (["C", "C++", "C#", "Go"], "B", ["C++", "B) C++", "I would pick C++."], ["C#", "C"]),
    (["x", "x²", "x^3", "2x"], "A", ["x"], ["x²", "x^3", "x^4", "-x"]),
    (["Hepatitis B", "Hepatitis C", "Hepatitis A"], "A",
     ["hepatitis B", "A. Hepatitis B", "It is hepatitis B, not hepatitis C."], ["Hepatitis A", "It is hepatitis A."]),
    (["T cells", "Platelets", "B cells"], "C", ["B cells, which make antibodies"], ["B"]),
    (["O", "A", "B", "AB"], "D", ["AB", "D. AB", "Group AB"], ["A", "O"]),
    (["Red", "Blue", "Both A and B", "Neither"], "C", ["Both A and B", "C (both A and B)"], ["A", "Neither"]),
    (["Oak", "Elm", "None of the above"], "C", ["None", "None of these."], ["All of the above", "Oak"]),
    (["True", "False"], "B", ["No", "false"], ["Yes"]),
    (["Mars", "Venus", "Pluto", "Saturn"], "D", ["Saturn, not Mars", "Surely D"],
     ["anything except D", "all but Saturn", "None of A, B, C or D", "It could be C or D.", "Don't know", "N/A",
      "D\nFinal answer: none of the above", "D. No, that is wrong.", "other than Saturn", "Saturn is incorrect", "Pluto or Saturn",
      "Answer: D. Saturn or C. Pluto", "Option D, or maybe option C"]),
]
# fmt: on


@pytest.mark.parametrize(("gold", "right", "wrong"), FORMULAS)
def test_formulas(gold, right, wrong):
    assert not misgraded(latex(gold), [gold, *right], wrong, "\\boxed{{{}}}")


def test_the_question_says_what_a_colon_or_a_percent_sign_means():
    ratio = latex("2:3").replace(full="What is the ratio of cats to dogs?")
    assert not misgraded(ratio, ["4:6", r"\frac23"], ["3:2"])
    share = latex("0.5").replace(full="What percentage fails?")
    assert not misgraded(share, [r"0.5\%"], [r"50\%"])


def test_a_formula_that_is_denied_gets_no_credit():
    wrong = ["The answer is not $3$.", r"It is not $\boxed{3}$.", r"\boxed{3}. Wait, that's wrong."]
    assert not misgraded(latex("3"), ["**The answer is 3.**"], wrong)


@pytest.mark.parametrize(("question", "gold", "right", "wrong"), NUMBERS)
def test_numbers(question, gold, right, wrong):
    assert not misgraded(math(gold, question), right, wrong)


def test_an_answer_in_another_language_keeps_its_credit_and_a_repeated_number_gets_none():
    eggs = math("6", "Von 12 Eiern zerbrechen 6. Wie viele bleiben?", "de")
    right = ["Es bleiben 6 Eier.", "12 - 6 = 6\nKann ich sonst noch helfen?"]
    assert not misgraded(eggs, right, ["Also zerbrechen 6. Wie viele waren es?"])
    assert not misgraded(math("-6", "几度？", "zh"), ["答案是零下6度。", "负6"], ["答案是6度。"])


@pytest.mark.parametrize(("gold", "right", "wrong"), TEXTS)
@pytest.mark.parametrize("form", ["{}", "Answer: {}", "**Answer:** {}", "The answer is {}"])
def test_texts(gold, right, wrong, form):
    assert not misgraded(exact(gold), [gold, *right], wrong, form)


def test_case_counts_where_the_instruction_is_about_it():
    shout = exact("HELLO").replace(full="Write hello in uppercase.")
    assert not misgraded(shout, ["HELLO", "**Answer: HELLO**"], ["hello"])


@pytest.mark.parametrize(("options", "letter", "right", "wrong"), OPTIONS)
@pytest.mark.parametrize("form", ["{}", "Answer: {}"])
def test_options(options, letter, right, wrong, form):
    assert not misgraded(choice(options, letter), right, wrong, form)


DIGITS = st.integers(2, 99)
LETTERS = st.sampled_from("abcdghklmnprstuvwxyz")


@st.composite
def changed_formulas(draw):
    n, power, letter, other = draw(DIGITS), draw(DIGITS), draw(LETTERS), draw(LETTERS)
    assume(letter != other)
    form = draw(
        st.sampled_from(
            [
                r"{sign}{n} \times 10^{{-{power}}} {letter}{mark}",
                r"{sign}\frac{{{letter}{mark}}}{{{n}^{{{power}}}}}",
                r"{sign}{n} \pi^{{{power}}} {letter}{mark}",
                r"({sign}{n}^{{-{power}}}, 1, {letter}{mark})",
                r"q = {sign}{n}.5^{{-{power}}} {letter}{mark}",
            ]
        )
    )
    parts = {"sign": "", "n": n, "power": power, "letter": letter, "mark": ""}
    changes = [("sign", "-"), ("power", power + 1), *(("mark", mark) for mark in ("'", "!", "_1"))]
    changes += [("letter", new) for new in (other, letter.upper(), "1", f"{letter} {other}")]
    return form.format(**parts), form.format(**parts | dict([draw(st.sampled_from(changes))]))


@seed(0)
@settings(max_examples=60, deadline=None)
@given(changed_formulas())
def test_a_changed_formula_is_never_equal(pair):
    for gold, other in (pair, pair[::-1]):
        assert not misgraded(
            latex(gold), [gold.replace("^", " ^ ").replace("-", "−")], [other], "\\boxed{{{}}}"
        )


@seed(0)
@given(
    DIGITS,
    st.sampled_from(["-{}", "−{}", "minus {}", "negative {}", "{} below zero", "{}e-3", "{}^2", "{}²",
                     "{}x", "{}%", "0.{}", "±{}", r"{} \times 10^{{-2}}", "√{}", "{} million"]),
    st.sampled_from(["{}", "The answer is {}.", "\\boxed{{{}}}", "So it makes **{}** trips."]),
)  # fmt: skip
def test_a_changed_number_is_never_equal(number, change, form):
    assert not misgraded(math(str(number)), [str(number)], [change.format(number)], form)


@st.composite
def changed_texts(draw):
    word = draw(st.text("bcdfgkx", min_size=3, max_size=5))
    marked = [
        "-{}",
        "{}²",
        "{}*",
        "*{}",
        "_{}",
        "__{}__",
        "{}'",
        "{}+",
        "{}#",
        ".{}",
        "{}s",
        "{}()",
    ]
    first, second = draw(st.sampled_from("BCFG")), draw(st.sampled_from("dfr"))
    pairs = [(word, form.format(word)) for form in marked]
    return draw(st.sampled_from([*pairs, (first + second, first + second.upper())]))


@seed(0)
@given(changed_texts(), st.sampled_from(["{}", "Answer: {}", "Answer: **{}**"]))
def test_a_changed_text_is_never_equal(pair, form):
    assume("**" not in form or "*" not in pair[1])
    for (gold, other), letter in ((pair, "A"), (pair[::-1], "B")):
        assert not misgraded(exact(gold), [gold], [other], form)
        assert not misgraded(choice(pair, letter), [gold], [other], form)
