"""How much a model loses at a simulated second site, and how much retraining on that site's reads wins back.

The second site has an older scanner and more cautious readers. Its test patients are simulated apart from its training
patients, and nothing is chosen on them. Every figure is about the simulator, not about real patients.
"""

import argparse
import time
from pathlib import Path

import bapl_train
from bapl.network import Model, load_model
from bapl_train.cohort import PreparedScan, prepare, read_labels
from bapl_train.evaluation import evaluate, predict
from bapl_train.evaluation.evaluation import format_percent
from bapl_train.simulation import Readers, Scanner, Site, write_cohort
from bapl_train.simulation.label_maps import find_label_maps

SECOND_SITE = Site(
    Scanner(resolution_mm=(7.5, 9.5), noise=(0.08, 0.14), scatter=(0.12, 0.2), axial_gradient=(0.03, 0.06)),
    Readers(raised_load=0.65, score_shares=(0.3, 0.75)),
)
HOME_SEED, TRAINING_SEED, TEST_SEED = 9101, 9102, 9103


def simulated(work: Path, name: str, subjects: int, seed: int, site: Site, label_maps: list[Path]) -> Path:
    table = work / f"{name}-{subjects}" / "labels.csv"
    if table.exists():
        return table
    return write_cohort(table.parent, subjects, seed=seed, site=site, label_maps=label_maps)


def accuracy_row(title: str, model: Model, scans: tuple[PreparedScan, ...]) -> float:
    figures = evaluate(predict(model, scans)).model.patients
    recalls = " | ".join(f"{100 * (grade.recall.value or 0):.0f} %" for grade in figures.grades.values())
    print(f"| {title} | {len(scans)} | {format_percent(figures.accuracy)} | {recalls} |", flush=True)
    return figures.accuracy.value or 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the cohorts, which a later run uses again")
    parser.add_argument("--model", help="default: the bundled DenseNet121")
    parser.add_argument("--anatomy", type=Path, help="label maps that the model was not trained on")
    parser.add_argument("--patients", type=int, default=60, help="to retrain on, validation and own test included")
    parser.add_argument("--test-patients", type=int, default=180, help="at each site")
    parser.add_argument("--seed", type=int, default=0, help="of the training run")
    arguments = parser.parse_args()
    work, cache = arguments.work, arguments.work / "cache"
    label_maps = find_label_maps(arguments.anatomy) if arguments.anatomy else []
    start = load_model(arguments.model)

    home, test = (
        prepare(read_labels(simulated(work, name, arguments.test_patients, seed, site, label_maps)), cache).scans
        for name, seed, site in (("home", HOME_SEED, Site()), ("second-test", TEST_SEED, SECOND_SITE))
    )
    table = simulated(work, "second-training", arguments.patients, TRAINING_SEED, SECOND_SITE, label_maps)
    prepare(read_labels(table), cache)
    began = time.perf_counter()
    trained = bapl_train.train(
        table, work / "retrained", start=start.folder, seed=arguments.seed, cache=cache, overwrite=True
    )
    seconds = time.perf_counter() - began

    print("| Model and site | Patients | Accuracy (95 % interval) | Recall 1 | Recall 2 | Recall 3 |")
    print("|---" * 6 + "|")
    at_home = accuracy_row(f"{start.card.name}, home site", start, home)
    before = accuracy_row(f"{start.card.name}, second site", start, test)
    after = accuracy_row("Retrained, second site", load_model(trained.folder), test)
    print(f"\nRetraining on {arguments.patients} patients took {seconds:.0f} s, after their preparation.")
    if at_home > before:
        lost = at_home - before
        print(f"Of the {100 * lost:.1f} points lost, it won back {(after - before) / lost:.0%}.")
    else:
        print("The second site did not hurt the model, so there was nothing to win back.")


if __name__ == "__main__":
    main()
