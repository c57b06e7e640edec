"""A study's tables, filled in from the runs that have finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bapl_train.cohort import GRADES
from bapl_train.evaluation.evaluation import FEW_SUBJECTS
from bapl_train.study.outcomes import Figure, FoldOutcome, PairedTest, figure, majority_vote, paired_test
from bapl_train.study.paper import FOLDS, NETWORKS, Arm, Contrast, Row, Table
from bapl_train.study.runs import Run


@dataclass(frozen=True, eq=False)
class Results:
    tables: Sequence[Table]
    runs: Sequence[Run]
    outcomes: dict[Arm, list[FoldOutcome]]
    """Of the arms that have every fold."""

    @classmethod
    def gather(cls, tables: Sequence[Table], runs: Sequence[Run]) -> "Results":
        by_arm: dict[Arm, list[FoldOutcome | None]] = {}
        for run in runs:
            by_arm.setdefault(run.arm, []).append(run.outcome())
        return cls(tables, runs, {arm: list(filter(None, folds)) for arm, folds in by_arm.items() if all(folds)})

    def figure(self, row: Row, measure: str) -> Figure:
        return figure(self.outcomes[row.arm], measure, row.grade) if row.arm in self.outcomes else Figure(None)

    def test(self, contrast: Contrast) -> PairedTest | None:
        if contrast.arm not in self.outcomes or contrast.baseline not in self.outcomes:
            return None
        return paired_test(self.outcomes[contrast.arm], self.outcomes[contrast.baseline], contrast.measure)

    def description(self) -> str:
        split, folds = self.runs[0].split, max(run.fold for run in self.runs)
        scans = (*split.train, *split.validation, *split.test)
        counts = ", ".join(str(sum(scan.grade == grade for scan in scans)) for grade in GRADES)
        recipes = dict.fromkeys(
            f"{NETWORKS[str(one.backbone)]} from {Path(str(one.start)).name}, "
            f"{one.epochs} epochs at {one.working_size} pixels"
            + (f", {one.frozen_stages} of 5 stages frozen" if one.frozen_stages else "")
            for one in (run.settings for run in self.runs)
        )
        return (
            f"{len(scans)} scans ({counts} of BAPL 1, 2, 3) in {folds} folds by subject; {len(self.runs)} runs on "
            f"the hippocampal slab. {'; '.join(recipes)}. The paper has 380 scans (188, 48, 144) in {FOLDS} folds."
        )

    def warnings(self) -> list[str]:
        warnings = []
        if unfinished := [str(arm) for arm in dict.fromkeys(run.arm for run in self.runs) if arm not in self.outcomes]:
            warnings.append(f"Some folds failed, so there are no figures for: {'; '.join(unfinished)}.")
        if (subjects := len({scan.subject for run in self.runs for scan in run.split.test})) < FEW_SUBJECTS:
            warnings.append(
                f"Figures from {subjects} subjects mean little: one subject is {100 / subjects:.1f} points."
            )
        tied = [majority_vote(fold.probabilities)[1] for folds in self.outcomes.values() for fold in folds]
        if ties := sum(int(flags.sum()) for flags in tied):
            warnings.append(
                f"{ties} of {sum(map(len, tied))} majority votes were tied and went to the higher mean probability. "
                "votes.csv flags them."
            )
        return warnings
