"""Finds the least change that rescues a lost conversation, in few requests.

A *probe* keeps the first turns, perhaps with a part of the last reply taken out, and then sends
all that the user said later in one message. So it costs one request, and the model has no turn in
which to make the same mistake anew. Each probe is also a *suspect*: "this is the least that rescues
it". The search is a probabilistic bisection (Horstein, 1963). It holds a belief in each suspect,
tries the probe whose outcome would tell most, and stops when one suspect stands out.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CLEAR = 0.96
MOST_PROBES = 80
"""Then the search gives up, and says only as much as is clear."""

RATES = {
    (0.97, 0.03): (3, 2),
    (0.8, 0.03): (2, 1),
    (0.8, 0.2): (3, 1),
    (0.97, 0.2): (1, 0.1),
    (0.6, 0.05): (1, 3),
    (0.45, 0.05): (0.1, 3),
}
"""How often the model is right when rescued, and when not.

Each pair has its prior weight if something is to blame, and if the conversation was lost by chance.
"""
GREEDY_RATES = {(0.99, 0.01): (1, 1)}
# The prior: of chance, and of being lost before any turn. The turns share the rest.
CHANCE, FROM_THE_START = 0.3, 0.14
# And within a turn: of its words, and of what the user has to say again.
OWN_WORDS, IGNORED = 0.7, 0.25


class Part(NamedTuple):
    """Of a reply's sentences or the user's turns, counted from 0, and without `end`."""

    start: int = 0
    end: int = 0

    @property
    def size(self) -> int:
        return self.end - self.start


class Probe(NamedTuple):
    kept: int
    removed: Part = Part()
    repeated: Part = Part()


class Search:
    """As a suspect, a probe that changes nothing says that only dropping its last turn helps.

    One that keeps every turn stands for chance, since all that can be tried keep fewer.
    """

    def __init__(self, sentences: Sequence[Sequence[float]], greedy: bool) -> None:
        """`sentences` has how suspicious each is, for every reply but the last.

        A `greedy` model always gives the same reply, so no probe is tried twice.
        """
        self.turns, self._greedy = len(sentences) + 1, greedy
        prior, rates = dict(_prior(sentences)), GREEDY_RATES if greedy else RATES
        self._suspects = list(prior)
        self._columns = np.array([(one.kept, *one.removed, *one.repeated) for one in prior]).T
        numbers = {one: n for n, one in enumerate(dict.fromkeys(map(self._account, prior)))}
        self._accounts = np.array([numbers[self._account(one)] for one in prior])
        self._rescued, self._lost = np.array(list(rates)).T
        weights = np.array(list(rates.values())) / np.sum(list(rates.values()), axis=0)
        by_chance = (self._columns[0] == self.turns).astype(int)
        belief = np.array(list(prior.values()))[:, None] * weights.T[by_chance]
        self._belief = belief / belief.sum()
        """For each suspect, and each pair of rates."""
        self.tried, self.rescues = Counter[Probe](), Counter[Probe]()

    @property
    def culprit(self) -> Probe | None:
        """The likeliest suspect of the account that stands out, if one does."""
        belief = self._belief.sum(axis=1)
        if (accounts := np.bincount(self._accounts, belief)).max() < CLEAR:
            return None
        return self._suspects[int((belief * (self._accounts == accounts.argmax())).argmax())]

    def beliefs(self) -> dict[Probe, float]:
        return dict(zip(self._suspects, self._belief.sum(axis=1).tolist(), strict=True))

    def next_probe(self) -> Probe | None:
        """None when the evidence is clear, or no more is to be had."""
        if self.tried.total() >= MOST_PROBES:
            return None
        if (suspect := self.culprit) is None:
            return max(filter(self._is_open, self._candidates()), key=self._worth, default=None)
        # No change is named that has not been seen to rescue.
        names_change = suspect.removed.size or suspect.repeated.size == 1
        is_unseen = names_change and not self.rescues[suspect]
        return suspect if is_unseen and self._is_open(suspect) else None

    def learn(self, probe: Probe, rescued: bool | None) -> None:
        """None if the branch got no score."""
        self.tried[probe] += 1
        if rescued is not None:
            self.rescues[probe] += rescued
            chances = self._chances(probe)
            self._belief *= chances if rescued else 1 - chances
            self._belief /= self._belief.sum()

    def _account(self, suspect: Probe) -> Probe:
        """Suspects that would be reported alike need not be told apart."""
        if suspect.repeated.size == 1:
            return Probe(0, repeated=suspect.repeated)
        if suspect.kept == 1 < self.turns and not suspect.removed.size:
            return Probe(0)
        return Probe(suspect.kept, suspect.removed)

    def _is_open(self, probe: Probe) -> bool:
        return not (self._greedy and self.tried[probe])

    def _candidates(self) -> list[Probe]:
        """Every plain cut, and the changes at the two likeliest turns."""
        by_turn = np.bincount(self._columns[0], self._belief.sum(axis=1))[: self.turns]
        likely = set(by_turn.argsort()[-2:].tolist())
        return [
            one
            for one in self._suspects
            if one.kept in likely or (one == Probe(one.kept) and one.kept < self.turns)
        ]

    def _chances(self, probe: Probe) -> Floats:
        """Of a right answer, for each suspect and each pair of rates."""
        kept, start, end, first, last = self._columns
        blames_words, removed, repeated = end > start, probe.removed, probe.repeated
        cured = blames_words & (removed.start <= start) & (end <= removed.end)
        cured |= (last > first) & (repeated.start <= first) & (last <= repeated.end)
        rescued = ((probe.kept < kept) | ((probe.kept == kept) & cured)).astype(float)
        if repeated.size:  # which may or may not outweigh the model's own words
            rescued[(rescued == 0) & (blames_words | cured)] = 0.5
        return np.asarray(self._lost + np.outer(rescued, self._rescued - self._lost))

    def _worth(self, probe: Probe) -> float:
        """The mutual information of its outcome and the account."""
        right = np.bincount(self._accounts, (self._belief * self._chances(probe)).sum(axis=1))
        belief = np.bincount(self._accounts, self._belief.sum(axis=1))
        return float(_entropy(right.sum()) - belief @ _entropy(right / belief))


def _entropy(chance: Floats) -> Floats:
    return np.asarray(-chance * np.log(chance) - (1 - chance) * np.log(1 - chance))


def _prior(sentences: Sequence[Sequence[float]]) -> Iterator[tuple[Probe, float]]:
    turns = len(sentences) + 1
    yield Probe(turns), CHANCE
    yield Probe(0), FROM_THE_START * (1 - IGNORED)
    for part, share in _shares([1.0] * turns):
        yield Probe(0, repeated=part), FROM_THE_START * IGNORED * share
    suspicion = [max(own, default=1) ** 0.5 for own in sentences]
    for kept, own in enumerate(sentences, 1):
        weight = (1 - CHANCE - FROM_THE_START) * suspicion[kept - 1] / sum(suspicion)
        yield Probe(kept), weight * (1 - OWN_WORDS - IGNORED)
        for part, share in _shares(own):
            yield Probe(kept, removed=part), weight * OWN_WORDS * share
        # What was said in this very turn is the first that a longer history can bury.
        said = [4.0 * turns if turn == kept else 1.0 for turn in range(1, turns + 1)]
        for part, share in _shares(said):
            yield Probe(kept, repeated=part), weight * IGNORED * share


def _shares(weights: Sequence[float]) -> Iterator[tuple[Part, float]]:
    """Most goes to the single pieces. The rest is for the halves, quarters and so on."""
    runs = [part for part in _halves(Part(0, len(weights))) if part.size > 1]
    singles, squares = 0.8 if runs else 1.0, sum(part.size**2 for part in runs)
    for index, weight in enumerate(weights):
        yield Part(index, index + 1), singles * weight / sum(weights)
    for part in runs:
        yield part, (1 - singles) * part.size**2 / squares


def _halves(part: Part) -> Iterator[Part]:
    yield part
    if part.size > 1:
        middle = part.start + part.size // 2
        yield from _halves(Part(part.start, middle))
        yield from _halves(Part(middle, part.end))
