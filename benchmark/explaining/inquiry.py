"""Explains one lost conversation: it plays the search's probes, and puts the outcome in words."""

from collections import defaultdict
from collections.abc import Awaitable, Callable

from sharder.benchmark.explaining.lost import is_rescued
from sharder.benchmark.explaining.passages import Passages
from sharder.benchmark.explaining.search import Part, Probe, Search
from sharder.benchmark.runs.branches import Branch, Cause, Explanation, version
from sharder.benchmark.simulation.conversation import Conversation, Turn
from sharder.benchmark.simulation.forks import Fork
from sharder.records import Json

LEAD = 2
"""By so many must one outcome outnumber the other, in a question of yes or no."""
MOST_UNSCORED = 3
LIKELY = 0.85
"""When the search has given up, so much belief still lets a turn or a cause be named."""

Play = Callable[[Fork, int], Awaitable[Branch]]
"""Plays the branch of that number at a fork."""


class Inquiry:
    def __init__(
        self, parent: Conversation, system: str, loss: float, greedy: bool, play: Play
    ) -> None:
        self._parent, self._loss, self._greedy, self._play = parent, loss, greedy, play
        turns = parent.turns
        self._passages = [Passages(turns, kept, system) for kept in range(1, len(turns))]
        self._search = Search([one.suspicion for one in self._passages], greedy)
        self._played: dict[tuple[Probe, int], Branch] = {}

    async def explanation(self) -> Explanation:
        while self._can_go_on and (probe := self._search.next_probe()):
            await self._try(probe)
        found = await self._overlooked() or self._finding()
        return Explanation(
            trial=self._parent.trial,
            parent=version(self._parent),
            player=self._branches[0].player,
            loss=self._loss,
            requests=sum(1 + len(turn.steps) for one in self._branches for turn in one.turns),
            **found,
        )

    async def _try(self, probe: Probe) -> None:
        score = (await self._branch(probe, self._search.tried[probe])).score
        self._search.learn(probe, None if score is None else self._rescues(score))

    async def _branch(self, probe: Probe, number: int) -> Branch:
        self._played[probe, number] = branch = await self._play(self._fork(probe), number)
        return branch

    @property
    def _branches(self) -> list[Branch]:
        return list(self._played.values())

    def _fork(self, probe: Probe) -> Fork:
        kept, removed = probe.kept, probe.removed
        return Fork(
            kept=kept,
            reply=self._passages[kept - 1].without(removed) if removed.size else None,
            removed=self._passages[kept - 1].text(removed) if removed.size else "",
            without_calls=bool(removed.size) and self._passages[kept - 1].has_calls(removed),
            joined=len(self._parent.turns) - kept,
            repeated=tuple(turn + 1 for turn in range(*probe.repeated)),
        )

    def _rescues(self, score: float) -> bool:
        return is_rescued(score, self._parent.score or 0, self._loss)

    @property
    def _can_go_on(self) -> bool:
        return sum(branch.score is None for branch in self._branches) < MOST_UNSCORED

    async def _overlooked(self) -> Json:
        """To take an answer out also leaves the user's turn open, as if it had been said again.

        So unless the model came back to that answer, the turn is repeated with the answer left in.
        """
        if not (culprit := self._search.culprit) or not culprit.removed.size:
            return {}
        turn, passages = culprit.kept, self._passages[culprit.kept - 1]
        if passages.cause(culprit.removed) is not Cause.EARLY_ANSWER or passages.recurs:
            return {}
        again = Probe(turn, repeated=Part(turn - 1, turn))
        if not await self._mostly_rescues(again):
            return {}
        return {"turn": turn, "cause": Cause.IGNORED_SHARD} | self._evidence(again)

    async def _mostly_rescues(self, probe: Probe) -> bool:
        """Sampled until one outcome leads. It leaves the search's beliefs alone."""
        lead, enough = 0, 1 if self._greedy else LEAD
        for number in range(4 * LEAD):
            if abs(lead) >= enough or not self._can_go_on:
                break
            if (score := (await self._branch(probe, number)).score) is not None:
                lead += 1 if self._rescues(score) else -1
        return lead >= enough

    def _finding(self) -> Json:
        """The most that is clear: a sentence, else a turn with its cause, else a turn."""
        if best := self._search.culprit:
            turn, cause = self._blame(best)
            return {"turn": turn, "cause": cause} | (self._evidence(best) if turn else {})
        blames = defaultdict[tuple[int | None, Cause], float](float)
        for suspect, belief in self._search.beliefs().items():
            blames[self._blame(suspect)] += belief
        turn, cause = max(blames, key=blames.__getitem__)
        if blames[turn, cause] >= LIKELY:
            return {"turn": turn, "cause": cause}
        in_turn = sum(belief for (blamed, _), belief in blames.items() if blamed == turn)
        return {"turn": turn if in_turn >= LIKELY else None, "cause": Cause.UNCLEAR}

    def _blame(self, suspect: Probe) -> tuple[int | None, Cause]:
        kept = suspect.kept
        if kept == self._search.turns:
            return None, Cause.CHANCE
        if suspect.repeated.size == 1:
            return suspect.repeated.end, Cause.IGNORED_SHARD
        cause = self._passages[kept - 1].cause(suspect.removed) if suspect.removed.size else None
        if cause not in (Cause.EARLY_ANSWER, Cause.EARLY_ACTION) and self._falls_silent():
            return kept if cause else None, Cause.NO_ANSWER
        # If blanking its first reply does not help, it is lost with no word of its own in sight.
        if kept <= 1 and not cause:
            return None, Cause.LOST_WITHOUT_OWN_TURNS
        return kept, cause or Cause.UNCLEAR

    def _falls_silent(self) -> bool:
        """Whether the parent ends with no answer, as do most of the branches that stay lost."""
        scored = (one for one in self._branches if one.score is not None)
        ends = [one.turns[-1] for one in scored if not self._rescues(one.score or 0)]
        return not _answers(self._parent.turns[-1]) and 2 * sum(map(_answers, ends)) < len(ends)

    def _evidence(self, suspect: Probe) -> Json:
        if suspect.repeated.size == 1:
            said = self._parent.turns[suspect.repeated.start].user.text
            return {"quote": said, "rescue": self._fork(suspect)}
        if not suspect.removed.size:
            return {}
        passages, part = self._passages[suspect.kept - 1], suspect.removed
        rescue = self._fork(suspect)
        return {"quote": passages.text(part), "span": passages.span(part), "rescue": rescue}


def _answers(turn: Turn) -> bool:
    """Where a state is scored, to change it is to answer."""
    return turn.grade.attempt or any(result.changes != {} for result in turn.results)
