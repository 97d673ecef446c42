"""Fitting segments: MVC-Kmeans on a point for each meter."""

from dataclasses import dataclass

import msgspec
import numpy as np

from clustering.algorithms.blocks import Block, LocalBlocks
from clustering.algorithms.mvc_kmeans import MVCKMeansModel
from clustering.analyses.selection import SELECTED, select
from clustering.engine import Engine
from clustering.models import Analysis, Segment, Segmentation
from clustering.scan import concatenate, scan, scanning_on
from clustering.scope import Scope
from clustering.segments import naming
from clustering.segments.features import LEAST_KW, Scaling, mean_days
from clustering.segments.members import MIN_DAYS, assign, no_members, unfitted_mean_days
from clustering.slices import normalise
from metering.models import Totals
from metering.progress import StepProgress
from metering.store.reading import stored_keys

_READ = 0.7  # how much of the progress bar goes to reading the days


@dataclass(frozen=True)
class FittedSegments:
    model: MVCKMeansModel
    segmentation: Segmentation
    segments: list[Segment]

    def save(self) -> None:
        self.segmentation.save()
        Segment.objects.bulk_create(self.segments)


def fit_segments(analysis: Analysis, engine: Engine, progress: StepProgress) -> FittedSegments:
    """Meters with under a week of ready days, where most have more, are only assigned."""
    stream, scope = analysis.stream, Scope.from_json(analysis.scope)
    select(analysis, engine, progress)
    step = "Finding each meter's mean day"
    with scanning_on(engine, lambda done: progress(step, SELECTED + done * (_READ - SELECTED))):
        found = concatenate(scan(stream, scope, lambda p: mean_days(p.grid("profile")), "meter"))
    enough = found["days"] >= min(MIN_DAYS, np.median(found["days"][found["days"] > 0]))
    found = {name: column[enough] for name, column in found.items()}
    analysis.meters, analysis.profiles = len(found["days"]), int(found["days"].sum())

    progress(f"Clustering {analysis.meters:,} meters", _READ)
    scaling = Scaling.fit(found["mean_kw"], analysis.normalisation)
    model = MVCKMeansModel(analysis.clusters, random_state=analysis.seed)
    model.fit_blocks(LocalBlocks.cut(Block(scaling.points(found["mean_kw"]))))
    nearest = assign(found, scaling, model.cluster_centers_)["segment"] - 1
    sizes = np.bincount(nearest)
    centres = model.cluster_centers_[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    members = assign(found, scaling, centres)
    members["fitted"] = True

    groups = [found["mean_kw"][members["segment"] == n + 1] for n in range(len(centres))]
    names = naming.names(
        np.array([normalise(kw, "sum").mean(axis=0) for kw in groups]),
        np.array([np.median(np.abs(kw).mean(axis=1)) for kw in groups]),
        max(float(np.median(np.abs(found["mean_kw"]).mean(axis=1))), LEAST_KW),
    )
    segments = [
        Segment(
            analysis=analysis,
            number=place + 1,
            share=len(kw) / len(members),
            centre=centres[place].tolist(),
            profile=normalise(kw, analysis.normalisation).mean(axis=0).tolist(),
            auto_name=names[place],
        )
        for place, kw in enumerate(groups)
    ]
    everyone = no_members(Totals.objects.get(stream=stream).next_meter)
    everyone[members["meter"]] = members
    with scanning_on(engine, lambda done: progress("Placing the other meters", 0.9 + done / 10)):
        others = unfitted_mean_days(
            analysis, np.flatnonzero(~everyone["fitted"]), stored_keys(stream)
        )
    everyone[others["meters"]] = assign(others, scaling, centres)
    stored = Segmentation(analysis.pk, msgspec.to_builtins(scaling), everyone.tobytes())
    return FittedSegments(model, stored, segments)
