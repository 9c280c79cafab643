"""The study of one sample, and what is refused because it would mislead about that sample."""

from covsim.contracts import Samples
from covsim.errors import InputError
from covsim.own_data.request import IntervalCall
from covsim.own_data.tails import require_variation
from covsim.study.building import NothingApplies
from covsim.study.cell import PlannedCell
from covsim.study.study import Study


def study_for(call: IntervalCall) -> Study:
    """With the table's rows as its one sample."""
    try:
        study = call.study(is_of_the_data=True)
    except NothingApplies as nothing:
        if nothing.choice:
            raise InputError(f"{nothing.choice} does not apply: {nothing.reasons}. Leave it out.") from None
        raise InputError(f"No interval applies: {nothing.reasons}.") from None
    if all(cell.method.is_test for cell in study.cells):
        raise InputError(f"{study.cells[0].labels.method} is a test, and gives no interval.")
    if len(blind := _blind_to_clusters(study, call.table.rows)) == len(study.cells):
        raise InputError(
            f"{_about(blind, call.table.rows)}. Use scheme=cluster and a method that resamples; or leave out cluster=."
        )
    if call.options.calibrate and any(cell.statistic.cluster_column for cell in study.cells):
        raise InputError("calibrate=true draws rows and not groups, so it cannot judge a model with random effects.")
    for scheme in {id(cell.scheme): cell.scheme for cell in study.cells if cell.scheme}.values():
        if call.options.calibrate and scheme.for_dependent_rows:
            raise InputError(
                "calibrate=true draws the rows independently, so it cannot judge a cluster or block scheme."
            )
        require_variation(scheme, call.table.rows)
    return study


def notes_on(study: Study, rows: Samples) -> list[str]:
    """What takes the rows as independent may stand beside other intervals, as a contrast, but is said to."""
    notes = [f"{one.statistic}: {one.text}." if one.statistic else f"{one.text}." for one in study.remarks]
    blind = _blind_to_clusters(study, rows)
    return [*notes, f"{_about(blind, rows)}."] if blind else notes


def _blind_to_clusters(study: Study, rows: Samples) -> list[PlannedCell]:
    cluster = rows.design.cluster
    return [cell for cell in study.cells if not _respects(cell, cluster, rows)] if cluster else []


def _respects(cell: PlannedCell, cluster: str, rows: Samples) -> bool:
    if cell.statistic.cluster_column == cluster:
        return True
    if cell.scheme:
        return cell.scheme.for_dependent_rows or cell.scheme.shared_column(rows) == cluster
    return cell.method.is_user_code or bool(cell.statistic.error_kinds)


def _about(blind: list[PlannedCell], rows: Samples) -> str:
    names = dict.fromkeys(cell.labels.scheme or cell.labels.method for cell in blind)
    return f"The rows count as independent for {', '.join(names)}, whatever their {rows.design.cluster!r}"
