"""One instruction at a time, to and from the paper's format."""

import json
from pathlib import Path

import sharder

DATASET, ROWS = Path("one.jsonl"), Path("one.json")


def exported(instruction):
    """An import keeps a copy of the row. That is dropped, so that the row is written afresh."""
    meta = {name: value for name, value in instruction.meta.items() if name != "paper"}
    DATASET.write_bytes(instruction.replace(meta=meta).to_line())
    sharder.export_paper(DATASET, ROWS)
    (row,) = json.loads(ROWS.read_bytes())
    del row["sharder"]
    return row


def imported(row, search=()):
    ROWS.write_text(json.dumps([row]))
    DATASET.unlink(missing_ok=True)
    (instruction,) = sharder.import_paper(ROWS, DATASET, search=search).dataset
    return instruction
