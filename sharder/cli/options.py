"""Options that several commands share, so that they are named and explained alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Context, Option

from sharder.models.prices import Price
from sharder.models.spec import ModelSpec, name_of
from sharder.tasks.registry import SOURCES
from sharder.tasks.sources.base import Selection

SourceName = Annotated[str, Argument(metavar="SOURCE", help=", ".join(SOURCES) + ".")]
DATASET_HELP = "A name in data/sharded/, a path, or hf:USER/NAME."
DatasetName = Annotated[str, Argument(metavar="DATASET", help=DATASET_HELP)]
DatasetNames = Annotated[list[str], Argument(metavar="DATASET...", help=DATASET_HELP)]

From = Annotated[
    Path | None,
    Option(
        "--from",
        metavar="PATH",
        help="The source's file or folder; for custom data also hf:USER/NAME.",
    ),
]
FilesFrom = Annotated[
    Path | None,
    Option("--from", metavar="PATH", help="Where the databases are, if not in data/raw/."),
]
Starter = Annotated[bool, Option("--starter", help="Use the small set that ships with sharder.")]
Split = Annotated[str, Option(metavar="NAME", help="By default, the paper's.", show_default=False)]
Subset = Annotated[str, Option(metavar="NAME", help="By default, the paper's.", show_default=False)]
Seed = Annotated[int, Option(help="For every random choice that sharder makes.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else.")]


def _custom(flag: str, metavar: str, help: str) -> object:
    return Option(flag, metavar=metavar, help=f"For custom data: {help}", show_default=False)


Name = Annotated[str, _custom("--name", "NAME", "the name of the dataset, and of its ids.")]
InstructionColumn = Annotated[str, _custom("--instruction-column", "NAME", "the instruction.")]
AnswerColumn = Annotated[str, _custom("--answer-column", "NAME", "the right answer.")]
ContextColumn = Annotated[str, _custom("--context-column", "NAME", "what is known from the start.")]
IdColumn = Annotated[str, _custom("--id-column", "NAME", "each row's id.")]
ChoicesColumn = Annotated[str, _custom("--choices-column", "NAME", "the options to choose from.")]
Scorer = Annotated[
    str, _custom("--scorer", "NAME", "exact, number, choice, python, sql, calls, bleu or judge.")
]

SourceOptions = Annotated[
    list[str] | None,
    Option("--option", metavar="KEY=VALUE", help="For a source of your own. Repeat for more."),
]


def _url(whose: str) -> object:
    return Option(metavar="URL", help=f"{whose} endpoint, if it has its own.")


def _key(whose: str) -> object:
    return Option(metavar="VAR", help=f"The variable with {whose} key, if it has its own.")


BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible endpoint. Or set OPENAI_BASE_URL.")
]
ApiKeyEnv = Annotated[
    str | None, Option(metavar="VAR", help="The variable with the key, if not OPENAI_API_KEY.")
]
JudgeModel = Annotated[str | None, Option(metavar="M", help="A model to settle what rules cannot.")]
CoverageJudge = Annotated[
    str | None,
    Option(metavar="M", help="A model to compare shards and original, and to help with grading."),
]
JudgeBaseUrl = Annotated[str | None, _url("The judge's")]
JudgeApiKeyEnv = Annotated[str | None, _key("the judge's")]
UserBaseUrl = Annotated[str | None, _url("The user model's")]
UserApiKeyEnv = Annotated[str | None, _key("the user model's")]
Concurrency = Annotated[int, Option(min=1, metavar="N", help="The most requests at once.")]
Rpm = Annotated[
    float | None, Option(min=0.01, metavar="N", help="The most requests a minute to an endpoint.")
]
Prices = Annotated[
    list[str] | None,
    Option(
        "--price",
        metavar="M=IN,OUT",
        help="Dollars per million tokens. Without M=, for all others.",
    ),
]
MaxCost = Annotated[
    float | None,
    Option(
        min=0, metavar="DOLLARS", help="Stop before the spend, with earlier starts, passes this."
    ),
]
CheckRuns = Annotated[
    int, Option("--runs", min=1, metavar="N", help="The most runs of each setting in that check.")
]
Threshold = Annotated[
    float, Option(min=0.01, max=1, help="The share of Full's score that Concat must reach.")
]
CheckTemperature = Annotated[
    float, Option(min=0, help="In that check. The paper's is 1; a small model is steadier at 0.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Estimate requests, tokens and dollars, and send nothing.")
]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Score, check and run local models on a Ray cluster."),
]
MaxTokens = Annotated[
    int | None,
    Option(min=1, metavar="N", help="For a reply. By default 1,000; 10,000 for reasoning models."),
]
Protocol = Annotated[
    Literal["sharder", "paper"], Option(help="Whose choices to make where they differ.")
]
UnsafeNoSandbox = Annotated[
    bool, Option("--unsafe-no-sandbox", help="Run the model's code even if there is no sandbox.")
]


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def selection(
    split: str = "", subset: str = "", seed: int = 0, pairs: list[str] | None = None, **options: str
) -> Selection:
    given = {name: value for name, value in options.items() if value}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise BadParameter(f"write --option as KEY=VALUE, not {pair}")
        given[key] = value
    return Selection(split, subset, seed, options=given)


@dataclass(frozen=True)
class Endpoint:
    """The command's endpoint options, which each role inherits unless it has its own."""

    base_url: str | None = None
    api_key_env: str | None = None
    prices: Sequence[str] | None = None
    rpm: float | None = None

    def spec(self, name: str, base_url: str | None = None, key_env: str | None = None) -> ModelSpec:
        # A key that was named for one endpoint is never sent to another.
        key_env = key_env or (None if base_url else self.api_key_env)
        return ModelSpec(
            name,
            base_url or self.base_url,
            api_key_env=key_env,
            price=self._price(name),
            rpm=self.rpm,
        )

    def optional(
        self, name: str | None, base_url: str | None = None, key_env: str | None = None
    ) -> ModelSpec | None:
        return self.spec(name, base_url, key_env) if name else None

    def _price(self, name: str) -> Price | None:
        prices = {}
        for entry in self.prices or ():
            model, _, rates = entry.rpartition("=")
            try:
                read, written = map(float, rates.split(","))
            except ValueError:
                raise BadParameter(f"write --price as MODEL=INPUT,OUTPUT, not {entry}") from None
            prices[name_of(model)] = Price(read, written)
        return prices.get(name_of(name), prices.get(""))


def was_typed(ctx: Context, option: str) -> bool:
    """As against one from `sharder.toml`, which may be meant for other commands."""
    source = ctx.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"
