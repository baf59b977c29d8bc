"""Makes the free user's word vectors. `python -m tests.measure.make_word_vectors CACHE_FOLDER`.

Two sentence models read each word alone, which takes six minutes of CPU and is kept in the folder.
A part of each vector is what they make of the word. The rest, and the word's weight, come from
small networks that learn from `answer_kinds.txt` to put a question near its answers. They see only
the models' vectors, so what they learn holds for words and languages that the file does not have.

A new table changes which shards are sent, so unfinished conversations are paid for again.
"""

import json
import random
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import regex
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from torch import nn
from torch.nn.functional import binary_cross_entropy, cross_entropy, embedding_bag, normalize

from sharder.text.word_vectors import BLANK, FILE, LENGTH, LONGEST, entries_in, words_of

MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
ENGLISH = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
KINDS = Path(__file__).with_name("answer_kinds.txt")
VALUES = {"0": "twelve", "2000": "decade", "0:00": "noon", "$": "dollars", "%": "percent"}
"""The word whose meaning each kind of value takes."""
PLAIN, LEARNT = 32, 48
"""How many dimensions each part of a vector has."""
NETWORKS, STEPS, NOISE = 3, 1100, 0.06
RARE = -14.5
"""The log probability given to an English word that the multilingual model has no piece for."""
PIECE = regex.compile(
    r"▁?[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー]+"
    r"|▁[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Devanagari}\p{Hangul}\p{M}]+"
)


def pieces_of(model):
    name, revision = model
    file = Path(hf_hub_download(name, "tokenizer.json", revision=revision))
    return json.loads(file.read_bytes())["model"]["vocab"]


def vocabulary():
    """Each word's commonest spelling and its log probability; and the English words."""
    words = {}
    for piece, chance in sorted(pieces_of(MULTILINGUAL), key=lambda each: -each[1]):
        if PIECE.fullmatch(piece):
            words.setdefault(piece.lstrip("▁").lower(), (piece.lstrip("▁"), chance))
    english = [word for word in pieces_of(ENGLISH) if word.isascii() and word.isalpha()]
    return words | {word: (word, RARE) for word in english if word not in words}, english


def read_by(model, words, file):
    if not file.exists():
        reader = SentenceTransformer(model[0], revision=model[1], device="cpu")
        read = reader.encode(words, batch_size=256, output_value="token_embeddings")
        np.save(file, torch.stack([tokens.mean(0) for tokens in read]).half().numpy())
    vectors = torch.from_numpy(np.load(file)).float()
    return reduced(vectors - vectors.mean(0), 192, damping=0.25)


def reduced(vectors, dimensions, damping=0.0):
    """Along their main axes, with the strongest damped."""
    strengths, axes = torch.linalg.eigh(vectors.T @ vectors)
    scales = (strengths[-dimensions:] / strengths[-1]) ** -damping
    return vectors @ (axes[:, -dimensions:] * scales)


class Words:
    """What the two models know of each word."""

    def __init__(self, cache):
        words, english = vocabulary()
        self.rows = {word: row for row, word in enumerate([*words, *VALUES])}
        spellings, chances = zip(*words.values(), strict=True)
        shared = read_by(MULTILINGUAL, list(spellings), cache / "multilingual.npy")
        finer = normalize(read_by(ENGLISH, english, cache / "english.npy"))

        # The English model is the better, so each word borrows from its nearest English words.
        english_rows = torch.tensor([self.rows[word] for word in english])
        among = normalize(shared[english_rows])
        nearest = [(part @ among.T).topk(8) for part in normalize(shared).split(4096)]
        likeness, which = map(torch.cat, zip(*nearest, strict=True))
        borrowed = embedding_bag(
            which, finer, mode="sum", per_sample_weights=(15 * likeness).softmax(1)
        )
        self.translations = defaultdict(list)
        for row in (likeness[:, 0] > 0.7).nonzero()[:, 0].tolist():
            self.translations[int(english_rows[which[row, 0]])].append(row)

        # A common word says little, and so does one that the model gives a short vector.
        lengths = shared.norm(dim=1)
        rarity = ((-torch.tensor(chances) - 6) / 6).clamp(0.05, 1)
        every = [self.rows[word] for word in [*words, *VALUES.values()]]
        self.weights = (rarity * lengths / lengths.quantile(0.9)).clamp(max=1)[every]
        self.meanings = normalize(torch.cat([normalize(borrowed), normalize(shared)], 1))[every]

    def rows_in(self, text):
        return [self.rows[e] for word in words_of(text) for e in entries_in(word, self.rows)]

    def varied(self, rows):
        """With some words left out, and some in another language."""
        kept = [row for row in rows if random.random() > 0.1] or rows
        return [
            random.choice(self.translations[row][:30] or [row]) if random.random() < 0.2 else row
            for row in kept
        ]


class Network(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.words = words
        self.layers = nn.Sequential(nn.Linear(384, 384), nn.GELU(), nn.Linear(384, LEARNT + 2))

    def forward(self, rows):
        """Each word's direction, its weight, and the chance that it is telling."""
        meanings = self.words.meanings[rows]
        if self.training:  # noise makes a word stand for its neighbours too
            meanings = meanings + NOISE * torch.randn_like(meanings)
        output = self.layers(8 * meanings)
        weights, telling = (output[:, :2].T + self.words.weights[rows].log()).sigmoid()
        return normalize(output[:, 2:]), weights, telling

    def read(self, texts):
        """Each text's direction, and the chance that its most telling word is so."""
        texts = [self.words.varied(text) for text in texts]
        owners = torch.tensor([number for number, text in enumerate(texts) for _ in text])
        rows = torch.tensor([row for text in texts for row in text])
        distinct, places = rows.unique(return_inverse=True)
        directions, weights, telling = (each[places] for each in self(distinct))
        sums = torch.zeros(len(texts), LEARNT).index_add(0, owners, directions * weights[:, None])
        return normalize(sums), torch.zeros(len(texts)).scatter_reduce(0, owners, telling, "amax")


def read_kinds(words):
    """Each kind's questions and answers, and the vague requests."""
    lines = [line for line in KINDS.read_text(encoding="utf-8").splitlines() if line[0] != "#"]
    *kinds, (vague,) = (
        [[*filter(None, map(words.rows_in, side.split(" | ")))] for side in line.split(" => ")]
        for line in lines
    )
    return kinds, vague


def trained(words, kinds, vague):
    network = Network(words)
    optimizer = torch.optim.AdamW(network.parameters(), 5e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    size, own = len(kinds), torch.arange(len(kinds))
    for _ in range(STEPS):
        random.shuffle(kinds)
        questions, answers = ([random.choice(kind[side]) for kind in kinds] for side in (0, 1))
        # Assistants wrap their questions in courtesies, which must come to weigh nothing.
        questions[::3] = [random.choice(vague) + question for question in questions[::3]]
        directions, telling = network.read([*questions, *answers, *random.sample(vague, 32)])
        fits = 10 * directions[:size] @ directions[size : 2 * size].T
        loss = cross_entropy(fits, own) + cross_entropy(fits.T, own)
        loss += binary_cross_entropy(telling[:size], torch.ones(size)) / 2
        loss += binary_cross_entropy(telling[2 * size :], torch.zeros(32))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def save(words, networks):
    entries = [entry for entry in words.rows if len(entry) <= LONGEST]
    rows = torch.tensor([words.rows[entry] for entry in entries])
    directions, weights, telling = zip(*(network(rows) for network in networks), strict=True)
    learnt = normalize(reduced(torch.cat(directions, 1), LEARNT))
    plain = normalize(reduced(words.meanings - words.meanings.mean(0), PLAIN)[rows])
    # A turn spreads each vector evenly over the dimensions, so that four bits do for each.
    torch.manual_seed(0)
    turn, _ = torch.linalg.qr(torch.randn(PLAIN + LEARNT, PLAIN + LEARNT))
    vectors = LENGTH * normalize(torch.cat([learnt, 0.7 * plain], 1)) @ turn
    high, low = vectors.round().clamp(-8, 7).to(torch.int8).chunk(2, dim=1)
    weights, telling = torch.stack(weights).mean(0), torch.stack(telling).mean(0)
    columns = {
        "weights": (255 * weights).ceil().to(torch.uint8),
        "telling": torch.maximum(telling, weights) > 0.4,
        "packed": high << 4 | low & 15,
    }
    np.savez_compressed(
        FILE,
        entries=np.frombuffer(" ".join(["", *entries]).encode(), np.uint8),
        **{name: np.insert(column.numpy(), BLANK, 0, axis=0) for name, column in columns.items()},
    )


def make(words):
    random.seed(0)
    torch.manual_seed(0)
    save(words, [trained(words, *read_kinds(words)) for _ in range(NETWORKS)])


if __name__ == "__main__":
    make(Words(Path(sys.argv[1])))
