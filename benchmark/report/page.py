"""A report as HTML: a page with the conversations that needs no other file, or a notebook cell."""

import base64
import hashlib
import heapq
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from sharder.benchmark.report import comparisons, marks, tables
from sharder.benchmark.report.behaviour import Key
from sharder.benchmark.report.methods import methods
from sharder.benchmark.report.results import Report, ReportRow
from sharder.benchmark.report.tally import Place, cause_of
from sharder.benchmark.report.wording import listed, publishable, setting_title
from sharder.benchmark.runs.branches import Branches
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Conversation, Failure, ToolStep, Trial, Turn
from sharder.benchmark.simulation.forks import Fork
from sharder.benchmark.simulation.registry import setting_named
from sharder.records import Json
from sharder.tasks.registry import task_named
from sharder.text.redaction import shareable

ASSETS = Path(__file__).parent / "assets"
WIDEST_MAIN_TABLE = 14
"""In columns: the paper's six tasks and a ratio, in each of two settings."""
MOST_CONVERSATIONS = 20_000
MOST_CHARACTERS = 40_000_000
LONGEST_TEXT = 8_000
LONGEST_REFERENCE = 2_000
"""Of a system prompt, a shard or a gold answer."""

_Rank = tuple[int, int, Key]


class Browser:
    """Keeps every conversation if they fit, and else a sample that ignores their outcomes.

    The sample has the first repeat of every instruction, then the second, and so on. A repeat is
    kept for all models and settings or for none, so each conversation can be set beside Full.
    """

    def __init__(self) -> None:
        self.seen = self.kept = self._characters = 0
        self._entries: dict[_Rank, list[str]] = {}
        self._lowest_first: list[_Rank] = []
        self._dropped: _Rank | None = None

    def add(self, place: Place, record: Conversation | Failure, branches: Branches) -> None:
        self.seen += 1
        trial = record.trial
        rank = -trial.repeat, zlib.crc32(trial.id.encode()), (trial.id, trial.content)
        if self._dropped and rank <= self._dropped:
            return
        if rank not in self._entries:
            heapq.heappush(self._lowest_first, rank)
        entry = _json(_conversation(place, record, branches))
        self._entries.setdefault(rank, []).append(entry)
        self.kept, self._characters = self.kept + 1, self._characters + len(entry)
        while self.kept > MOST_CONVERSATIONS or self._characters > MOST_CHARACTERS:
            self._dropped = heapq.heappop(self._lowest_first)
            entries = self._entries.pop(self._dropped)
            self.kept -= len(entries)
            self._characters -= sum(map(len, entries))

    def lines(self, runs: Sequence[Run]) -> Iterator[str]:
        """One JSON object a line: each instruction, and then each conversation."""
        wanted = {key for _, _, key in self._entries}
        for snapshot in (snapshot for run in runs for snapshot in run.snapshots()):
            instruction = snapshot.instruction
            if (key := (instruction.id, instruction.content)) in wanted:
                wanted.remove(key)
                gold = task_named(instruction.task).gold_answer(instruction)
                shards = [_clipped(text, LONGEST_REFERENCE) for text in instruction.texts]
                texts = {"system": snapshot.system, "gold": gold}
                about = {name: _clipped(text, LONGEST_REFERENCE) for name, text in texts.items()}
                yield _json({"instruction": " ".join(key), "shards": shards} | about)
        for entries in self._entries.values():
            yield from entries


def _conversation(place: Place, record: Conversation | Failure, branches: Branches) -> Json:
    trial = record.trial
    entry: Json = {
        "id": trial.id,
        "content": trial.content,
        "model": shareable(place.who),
        "task": place.task,
        "setting": trial.setting,
        "repeat": trial.repeat + 1,
    }
    if isinstance(record, Failure):
        return entry | {
            "score": None,
            "cause": _cause(record),
            "failed": True,
            "turns": [],
            "inherited": 0,
        }
    return entry | {
        "score": record.score,
        "cause": _cause(record) if record.refused else "",
        "turns": [_turn(turn) for turn in record.turns],
        "inherited": record.inherited,
        **_afterwards(record, branches),
    }


def _afterwards(conversation: Conversation, branches: Branches) -> Json:
    """Its log, its explanation and its branches, where it has any."""
    fields: Json = {}
    if log := conversation.log:
        fields["log"] = {"id": shareable(log.id), "score": log.score}
        fields["log"]["system"] = _clipped(log.system, LONGEST_REFERENCE)
    if explained := branches.explained(conversation):
        why = explained.explanation
        fields["why"] = {"turn": why.turn, "quote": why.quote, "inReply": bool(why.span)}
        fields["why"]["words"] = f"{why}. {explained.evidence}".strip()
    forks = defaultdict[Fork, list[Json]](list)
    for branch in branches.of(conversation):
        forks[branch.fork].append({"score": branch.score, "turns": list(map(_turn, branch.turns))})
    if forks:
        fields["forks"] = [
            {"change": str(fork), "reply": _clipped(fork.reply or ""), "branches": own}
            for fork, own in sorted(forks.items(), key=lambda pair: pair[0].kept)
        ]
    return fields


def _cause(record: Conversation | Failure) -> str:
    cause = cause_of(record)
    if isinstance(record, Conversation) and record.stop in ("content_filter", "context_length"):
        cause += f" ({record.stop_detail})" * bool(record.stop_detail)
    return shareable(_clipped(cause))


def _turn(turn: Turn) -> Json:
    grade = turn.grade
    fields = {
        "recital": _clipped(turn.user.recital),
        "user": _clipped(turn.user.text),
        "shards": turn.user.shards,
        "fallback": turn.user.fallback,
        "wrong": turn.user.misstates and turn.user.misstates.wrong,
        "corrects": bool(turn.user.corrects),
        "unscored": turn.user.unscored,
        "mitigated": _clipped(turn.mitigated),
        "steps": list(map(_step, turn.steps)),
        "reasoning": _clipped(turn.reasoning),
        "reasoningTokens": turn.reasoning_tokens,
        "toolCalls": len(turn.tool_calls),
        "reply": _clipped(turn.reply),
        "cutOff": turn.cut_off and not turn.failure,
        "failure": turn.failure,
        "kind": grade.kind,
        "unsure": grade.by == "guess",
        "answer": grade.answer != turn.reply and _clipped(grade.answer or ""),
        "why": grade.explanation and shareable(_clipped(grade.explanation)),
    }
    return {name: value for name, value in fields.items() if value} | {"score": grade.score}


def _step(step: ToolStep) -> Json:
    calls = [
        {"call": _clipped(call), "result": _clipped(result.text), "changed": bool(result.changes)}
        for call, result in zip(step.calls, step.results, strict=True)
    ]
    return {"reply": _clipped(step.reply), "reasoning": _clipped(step.reasoning), "calls": calls}


def _clipped(text: str, most: int = LONGEST_TEXT) -> str:
    if len(text) <= most:
        return text
    gap = f"\n[… {len(text) - most:,} characters left out; `sharder show` has them …]\n"
    return text[: most // 2] + gap + text[-most // 2 :]


def _json(entry: Json) -> str:
    """With no "<" in it, nothing can end the element that holds it."""
    return json.dumps(entry, separators=(",", ":")).replace("<", "\\u003c") + "\n"


def as_html(report: Report, browser: Browser) -> Iterator[str]:
    """The page, in pieces. `browser.add` must have been the listener of `read_report`."""
    from sharder.benchmark.report import charts  # matplotlib is slow to load

    style, script = ((ASSETS / name).read_text("utf-8") for name in ("report.css", "report.js"))
    return _template("report.html.j2").generate(
        policy=Markup(
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
        style=Markup(style),
        script=Markup(script),
        data=map(Markup, browser.lines(report.runs)),
        report=report,
        browser=browser,
        charts=charts,
        methods=methods(report),
        shade=_shade,
        Place=Place,
        link=_link,
        **_layout(report),
    )


def as_notebook_cell(report: Report) -> str:
    """With no script and no style sheet, either of which would reach the whole notebook."""
    return _template("cell.html.j2").render(report=report)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared = {
        "marks": marks,
        "comparisons": comparisons,
        "tables": tables,
        "setting_title": setting_title,
    }
    return environment.get_template(name, globals=shared)


def _layout(report: Report) -> Json:
    repeated = defaultdict[tuple[str, str], list[ReportRow]](list)
    for row in report.rows:
        if "aptitude" in row.cell.metric_names:
            repeated[row.place.who, row.place.task].append(row)
    tasks, settings = report.tasks, report.settings
    step = max(1, WIDEST_MAIN_TABLE // (len(tasks) + 1))
    return {
        "tasks": tasks,
        "setting_groups": [settings[at : at + step] for at in range(0, len(settings), step)],
        "rows": {(r.place.who, r.place.task, r.place.setting): r for r in report.rows},
        "ratios": {(line.who, line.setting): line for line in report.headlines},
        "glosses": {setting_title(name): setting_named(name).gloss for name in settings},
        "title": _title(report),
        "repeated": repeated,
        "full": report.reference,
    }


def _title(report: Report) -> str:
    models = list(dict.fromkeys(row.place.model for row in report.rows if not row.cell.plain))
    who = listed(models) if 0 < len(models) <= 3 else f"{len(models)} models"
    return f"How lost {who} get{'s' * (len(models) == 1)} in conversation"


def _link(who: str, trial: Trial) -> Markup:
    key = "|".join([trial.id, shareable(who), trial.setting, str(trial.repeat + 1)])
    return escape("#conversations?" + urlencode({"setting": trial.setting, "open": key}))


def _shade(row: ReportRow) -> str:
    """The class of a score: a step darker for each 15% of Full that is lost."""
    return f"lost{min(4, max(0, round((100 - row.ratio.value) / 15)))}" if row.ratio else ""


def _shown(value: object) -> object:
    """Every name and message on the page passes here, before it is escaped."""
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return publishable(str(value)) if plain else value


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
