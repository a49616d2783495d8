"""The report that a run ends with."""

import warnings

from shapes_training.results.run_folder import Run


def write_run_report(run: Run) -> None:
    """Another page in the report's place stays, and does not fail a run whose training is done."""
    from shapes_training.results.report import is_report, write_report  # matplotlib loads only when needed

    if run.report_file.exists() and not is_report(run.report_file):
        warnings.warn(f"{run.report_file} is not a report, so it stays and none is written.", stacklevel=1)
    else:
        write_report(run, run.report_file)
