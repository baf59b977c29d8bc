"""From an evaluation with `--precision` to its design, and from that to the run's plans."""

from collections import Counter, defaultdict

from sharder.benchmark.precision.design import Design, Target
from sharder.benchmark.runs.evaluation import Evaluation
from sharder.benchmark.runs.manifest import CellKey, RunManifest, plans_of
from sharder.benchmark.simulation.conversation import Conversation
from sharder.errors import SharderError
from sharder.models.budget import Usage

FULL = "full"


def design_for(evaluation: Evaluation) -> Design | None:
    """With the scores that the run has. None if the evaluation has no target."""
    experiment, plan, run = evaluation.experiment, evaluation.plan, evaluation.run
    if not experiment.precision:
        return None
    tasks, unfit = defaultdict[str, list[str]](list), {id for _, id in plan.unfit}
    for id in (id for id in plan.ids if id not in unfit):
        tasks[evaluation.versions[id][1]].append(id)
    if not tasks or min(map(len, tasks.values())) < 2:
        raise SharderError("--precision needs two instructions or more of each task.")
    begun, exists = Counter[CellKey](), run.manifest_file.exists()
    if exists:  # a wave that was stopped is finished, so that a stop changes nothing
        manifest = run.manifest()
        waves = manifest.replace(plans=tuple(one for one in manifest.plans if one.precision))
        begun = run.reached() | waves.planned()
    greedy = experiment.recipe.temperature == 0
    design = Design(tasks, _targets(evaluation), experiment.precision, begun, plan.runs, greedy)
    for conversation in run.conversations() if exists else ():
        if evaluation.versions.get(conversation.trial.id, "?")[0] == conversation.trial.content:
            learn(design, conversation)
    return design


def learn(design: Design, conversation: Conversation) -> None:
    if (score := conversation.score) is not None:
        trial, used = conversation.trial, sum(conversation.usage.values(), Usage())
        design.add((trial.model, trial.setting, trial.id), trial.task, score, used)


def with_wave(manifest: RunManifest, design: Design) -> RunManifest:
    """Its plans take the place of the earlier waves', which they hold."""
    runs = design.runs
    kept = (one for one in manifest.plans if not (one.precision and runs.keys() >= {*one.cells()}))
    new = plans_of(runs, breadth_first=True, precision=design.points)
    return manifest.replace(plans=(*kept, *new))


def _targets(evaluation: Evaluation) -> list[Target]:
    plan, baseline = evaluation.plan, evaluation.experiment.baseline
    if not (settings := [name for name in plan.settings if name != FULL]):
        raise SharderError("--precision is for a loss, so it needs a setting besides Full.")
    others = [model for model in plan.models if model != baseline]
    if baseline and (baseline not in plan.models or not others):
        raise SharderError(f"--baseline must be one of several models: {', '.join(plan.models)}.")
    targets = []
    for setting in settings:
        where = f" in {setting}" * (len(settings) > 1)
        for model in others:
            loss = (model, FULL), (model, setting)
            if not baseline:
                targets.append(Target(f"the loss of {model}{where}", loss))
                continue
            theirs = (baseline, FULL), (baseline, setting)
            targets += [
                Target(f"the loss of {model} minus {baseline}'s{where}", (*loss, *theirs)),
                Target(f"the score of {model} minus {baseline}'s{where}", (loss[1], theirs[1])),
            ]
    return targets
