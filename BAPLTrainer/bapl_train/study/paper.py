"""The experiments of the paper's tables 3 to 7, with the figures that it reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bapl.errors import BaplError

JOINT = 0.0025
NETWORKS = {"vgg19": "VGG19", "resnet50": "ResNet50", "densenet121": "DenseNet121"}
AUGMENTATIONS = {"none": "No augmentation", "shift-flip": "Translation and flip", "mixup": "Mix-up"}
TABLES = (3, 4, 5, 6, 7)
FOLDS = 8

SLICES, PATIENTS = "Accuracy per slice", "Accuracy per patient"
PRECISION, RECALL, F1 = "Precision", "Recall", "F1"
ANY_LOAD, HIGH_LOAD = "1 against 2 and 3", "1 and 2 against 3"

_BY_AUGMENTATION = {"none": 83.87, "shift-flip": 86.13, "mixup": 88.90}
_AUGMENTATION_TESTS = {("shift-flip", "none"): 0.003, ("mixup", "none"): 0.0001, ("mixup", "shift-flip"): 0.0052}
_BY_LAMBDA = {0: 88.90, 0.001: 89.53, JOINT: 91.03, 0.005: 90.12, 0.01: 89.32, 0.1: 89.53}
_BY_PLANE = {"axial": (85.18, 87.50), "coronal": (91.03, 93.75)}
# Accuracy, then precision, recall and F1 of each grade.
_BY_NETWORK = {
    ("vgg19", 0): (81.50, (88.16, 91.60, 89.85), (40.25, 17.50, 24.39), (78.52, 89.40, 83.61)),
    ("vgg19", JOINT): (88.60, (87.96, 93.20, 90.50), (100.0, 51.50, 67.99), (87.51, 94.90, 91.06)),
    ("resnet50", 0): (88.90, (92.00, 92.60, 92.40), (73.70, 40.20, 52.02), (81.90, 94.10, 87.58)),
    ("resnet50", JOINT): (91.03, (93.63, 92.00, 92.81), (67.80, 62.10, 64.82), (89.80, 92.00, 90.89)),
    ("densenet121", 0): (88.06, (97.38, 88.30, 92.62), (67.79, 53.00, 59.49), (89.76, 99.40, 94.33)),
    ("densenet121", JOINT): (94.86, (100.0, 97.70, 98.84), (85.32, 72.70, 78.51), (91.57, 98.90, 95.09)),
}
_NETWORK_TESTS = {"vgg19": 0.0033, "resnet50": 0.0042, "densenet121": 0.00001}
_TWO_CLASS = {0: (90.91, 92.42), JOINT: (96.97, 95.55)}


@dataclass(frozen=True)
class Arm:
    """One configuration, trained once for each fold however many tables show it."""

    backbone: str
    centre_weight: float = JOINT
    augmentation: str = "mixup"
    plane: str = "coronal"

    def __str__(self) -> str:
        return f"{self.backbone}, lambda {self.centre_weight:g}, {self.augmentation}, {self.plane}"


@dataclass(frozen=True)
class Row:
    title: str
    arm: Arm
    paper: dict[str, float | None]
    """The measures of this row, each with the paper's percentage if it gives one."""
    grade: int | None = None


@dataclass(frozen=True)
class Contrast:
    title: str
    arm: Arm
    baseline: Arm
    paper_p: float | None = None
    measure: str = SLICES


@dataclass(frozen=True)
class Table:
    number: int
    title: str
    rows: tuple[Row, ...]
    contrasts: tuple[Contrast, ...]

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(measure for row in self.rows for measure in row.paper))


def plan(
    tables: Sequence[int] | None = None,
    *,
    backbone: str | None = None,
    lambdas: Sequence[float] | None = None,
    augmentations: Sequence[str] | None = None,
) -> list[Table]:
    """The chosen tables. `backbone` stands in for the paper's in all of them; the last two narrow tables 4 and 3."""
    numbers = sorted(set(tables or TABLES))
    for choice, number, name in ((augmentations, 3, "augmentations"), (lambdas, 4, "lambdas")):
        if choice and number not in numbers:
            raise BaplError(f"The choice of {name} is for table {number}, which is not among the tables chosen.")
    every = {
        3: _augmentation(backbone or "resnet50", list(dict.fromkeys(augmentations or AUGMENTATIONS))),
        4: _centre_weight(backbone or "resnet50", sorted(set(lambdas or _BY_LAMBDA))),
        5: _plane(backbone or "resnet50"),
        6: _networks([backbone] if backbone else list(NETWORKS)),
        7: _two_class(backbone or "densenet121"),
    }
    return [every[number] for number in numbers]


def arms_of(tables: Sequence[Table]) -> list[Arm]:
    return list(dict.fromkeys(row.arm for table in tables for row in table.rows))


def _augmentation(backbone: str, choices: list[str]) -> Table:
    arms = {choice: Arm(backbone, 0, choice) for choice in choices}
    return Table(
        3,
        f"Augmentation, at lambda 0. {_network_note(backbone)}",
        tuple(Row(AUGMENTATIONS[name], arm, _accuracies(_BY_AUGMENTATION[name])) for name, arm in arms.items()),
        tuple(
            Contrast(f"{AUGMENTATIONS[one]} against {AUGMENTATIONS[other].lower()}", arms[one], arms[other], p)
            for (one, other), p in _AUGMENTATION_TESTS.items()
            if one in arms and other in arms
        ),
    )


def _centre_weight(backbone: str, weights: list[float]) -> Table:
    rows = [Row(f"Lambda {one:g}", Arm(backbone, one), _accuracies(_BY_LAMBDA.get(one))) for one in weights]
    papers = {(JOINT, 0.0): _NETWORK_TESTS["resnet50"]}
    contrasts = (
        Contrast(f"{row.title} against {weights[0]:g}", row.arm, rows[0].arm, papers.get((weight, weights[0])))
        for weight, row in zip(weights[1:], rows[1:], strict=True)
    )
    return Table(4, f"The weight of the centre loss. {_network_note(backbone)}", tuple(rows), tuple(contrasts))


def _plane(backbone: str) -> Table:
    axial, coronal = (
        Row(plane.capitalize(), Arm(backbone, plane=plane), _accuracies(*paper)) for plane, paper in _BY_PLANE.items()
    )
    contrast = Contrast("Coronal against axial", coronal.arm, axial.arm)
    contrasts = (contrast, replace(contrast, measure=PATIENTS))
    return Table(5, f"The plane of the slices. {_network_note(backbone)}", (axial, coronal), contrasts)


def _networks(backbones: list[str]) -> Table:
    rows = []
    for (backbone, weight), (accuracy, *by_grade) in _BY_NETWORK.items():
        if backbone in backbones:
            title, arm = f"{NETWORKS[backbone]}, lambda {weight:g}", Arm(backbone, weight)
            for grade, figures in enumerate(by_grade, start=1):
                paper: dict[str, float | None] = dict(zip((PRECISION, RECALL, F1), figures, strict=True))
                rows.append(
                    Row(f"{title}, BAPL {grade}", arm, paper | ({SLICES: accuracy} if grade == 1 else {}), grade)
                )
    contrasts = (
        Contrast(f"{NETWORKS[one]}, lambda {JOINT} against 0", Arm(one), Arm(one, 0), _NETWORK_TESTS[one])
        for one in backbones
    )
    return Table(6, "The joint loss against cross-entropy alone, per slice.", tuple(rows), tuple(contrasts))


def _two_class(backbone: str) -> Table:
    measures = (ANY_LOAD, HIGH_LOAD)
    return Table(
        7,
        f"Two-class accuracy per slice. {NETWORKS[backbone]}; the paper does not name its network here.",
        tuple(
            Row(f"Lambda {weight:g}", Arm(backbone, weight), dict(zip(measures, paper, strict=True)))
            for weight, paper in _TWO_CLASS.items()
        ),
        tuple(Contrast(f"Lambda {JOINT} against 0", Arm(backbone), Arm(backbone, 0), None, one) for one in measures),
    )


def _accuracies(slices: float | None, patients: float | None = None) -> dict[str, float | None]:
    return {SLICES: slices, PATIENTS: patients}


def _network_note(backbone: str) -> str:
    return "ResNet50." if backbone == "resnet50" else f"{NETWORKS[backbone]}, where the paper has ResNet50."
