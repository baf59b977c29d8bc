"""The few insides that tests must reach: pauses and thresholds that are too long to wait for."""

KNOBS = {
    "FIRST_PAUSE": "sharder.models.transports.pacing",
    "PATIENCE": "sharder.models.transports.pacing",
    "FIRST_CONTACT_PATIENCE": "sharder.models.transports.pacing",
    "HEAD_START": "sharder.models.transports.endpoint",
    "SHORTEST_ROUND": "sharder.models.transports.generation",
    "LONGEST_SILENCE": "sharder.models.watch",
    "SHORTEST_POLL": "sharder.models.batch.rounds",
    "LISTING_DELAY": "sharder.models.batch.lane",
    "FAILURES_IN_A_ROW": "sharder.jobs.units",
    "LOG_SECONDS": "sharder.cli.output",
    "SILENCE_SECONDS": "sharder.cli.output",
}


def turn(monkeypatch, **knobs):
    for name, value in knobs.items():
        monkeypatch.setattr(f"{KNOBS[name]}.{name}", value)
