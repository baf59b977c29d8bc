"""The dataset card. What someone else wrote in it, around sharder's part, is kept."""

import re
from collections.abc import Iterable
from typing import Any

from sharder.errors import SharderError
from sharder.hub.repository import TEST, CardExample, Config, RepoManifest, table_path
from sharder.records import Json
from sharder.sources.base import DEV_SPLITS
from sharder.store.audits import audit_sentence
from sharder.support.printing import printable
from sharder.support.templates import Prompts

CARD = "README.md"
BEGIN = "<!-- sharder: begin. Publishing again rewrites this part, and keeps what is around it. -->"
END = "<!-- sharder: end -->"
CHECKS = {
    "structure": "Structure",
    "semantic": "Semantic",
    "coverage": "Coverage, by an LLM judge",
    "concat": "Concat-equals-Full",
}

TEMPLATES = Prompts(__file__)


def card(repo: str, manifest: RepoManifest, old_card: str, old_manifest: RepoManifest) -> str:
    import yaml

    old_metadata, old_text = _split(old_card)
    metadata = _metadata(manifest, old_metadata, old_manifest)
    ours = TEMPLATES.render(
        "card",
        repo=repo,
        configs=manifest.configs,
        sources=manifest.sources,
        default=next(c["config_name"] for c in metadata["configs"] if c.get("default")),
        audit_sentence=audit_sentence,
        check_titles=CHECKS,
        code=_code,
        shown=_shown,
        number="{:,}".format,
    )
    part = re.search(rf"^{re.escape(BEGIN)}$.*?^{re.escape(END)}$", old_text, re.M | re.S)
    before, after = (old_text[: part.start()], old_text[part.end() :]) if part else (old_text, "")
    text = "\n\n".join(filter(None, [before.strip("\n"), BEGIN, ours, END, after.strip("\n")]))
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n\n{text}\n"


def _split(old_card: str) -> tuple[Json, str]:
    import yaml

    text = old_card.replace("\r\n", "\n")
    if not (header := re.match(r"\s*---\n(.*?)^---$", text, re.M | re.S)):
        return {}, text
    try:
        metadata = yaml.safe_load(header[1]) or {}
    except yaml.YAMLError:
        metadata = None
    if not isinstance(metadata, dict):
        raise SharderError(f"The header of the repository's {CARD} is not valid. Fix it first.")
    return metadata, text[header.end() :]


def _splits(config: Config, old_entry: Json) -> list[str]:
    """Format 1 called every split `test`. Held-out data keeps that name too, for its readers."""
    was_test = any(file.get("split") == TEST for file in _entries(old_entry, "data_files"))
    return [config.split, TEST] if was_test and config.split in DEV_SPLITS else [config.split]


def _metadata(manifest: RepoManifest, old: Json, old_manifest: RepoManifest) -> Json:
    configs = {entry.get("config_name"): entry for entry in _entries(old, "configs")}
    for name, config in manifest.configs.items():
        entry = configs.get(name, {})
        files = [{"split": split, "path": table_path(name)} for split in _splits(config, entry)]
        configs[name] = entry | {"config_name": name, "data_files": files}
    # So `load_dataset(repo)` works, and goes on giving the same config as others are added.
    if not any(entry.get("default") for entry in configs.values()):
        configs.get("default", next(iter(configs.values())))["default"] = True
    metadata = {"task_categories": ["text-generation"], **old} | {
        "license": _licence(manifest, _unique(_listed(old.get("license"))), old_manifest),
        "tags": _unique([*_listed(old.get("tags")), "sharder", "multi-turn"]),
        "configs": list(configs.values()),
    }
    if "dataset_info" in old:  # its columns and sizes would be checked against the new tables
        infos = _entries(old, "dataset_info")
        kept = [i for i in infos if i.get("config_name", "default") not in manifest.configs]
        metadata["dataset_info"] = kept
    return metadata


def _licence(
    manifest: RepoManifest, stated: list[str], old_manifest: RepoManifest
) -> str | list[str]:
    """Those of the sources. What the owner put for `unknown` covers no later source."""
    written = {use.licence for use in old_manifest.sources}
    licences = [use.licence or "unknown" for use in manifest.sources]
    if stated and "unknown" not in stated and (None in written or not written):
        seen = {use.source for use in old_manifest.sources}
        unsettled = (
            use for use in manifest.sources if use.licence or (seen and use.source not in seen)
        )
        licences = [*stated, *(use.licence or "unknown" for use in unsettled)]
    else:
        licences = [*(name for name in stated if name not in {*written, "unknown"}), *licences]
    licences = _unique(licences)
    return licences[0] if len(licences) == 1 else licences


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _entries(metadata: Json, key: str) -> list[Json]:
    return [entry for entry in _listed(metadata.get(key)) if isinstance(entry, dict)]


def _unique(names: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(map(str, names)))


def _code(name: str) -> str:
    """A name from the data, which must stay text within a table's cell."""
    return "`" + re.sub(r"[`|\s]+", " ", printable(name)) + "`"


def _shown(example: CardExample) -> str:
    """As an indented block, which no text can break out of."""
    shards = (f"{n}. " + text.replace("\n", "\n   ") for n, text in enumerate(example.shards, 1))
    text = printable("\n".join([example.full.strip(), "", *shards]))
    return "\n".join(f"    {line}".rstrip() for line in text.splitlines())
