"""write a run's report.html again, also for a run that was killed; several runs are overlaid"""

import itertools
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from boltzgrid.cli import options
from boltzgrid.errors import InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run's folder")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="an .html file or a folder (default: the run's report.html; for several, a new comparison.html)",
    )
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the whole trace to a .csv file")
    options.add_json(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    from boltzgrid.analysis.verdict import verdict
    from boltzgrid.record.folder import refusal, replacing
    from boltzgrid.report.sections import write_report
    from boltzgrid.report.trace import write_csv
    from boltzgrid.results.result import Result

    runs, csv = arguments.runs, arguments.csv
    if csv is not None and (len(runs) > 1 or csv.suffix.lower() != ".csv"):
        raise InputError("--csv: takes one run, and a file name that ends in .csv")
    results = [Result.load(run) for run in runs]
    path = _destination(runs, arguments.out)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_report(results, path)
    except OSError as error:
        raise refusal(path, error, "choose another file with --out") from None
    for run, result in zip(runs, results, strict=True):
        print(f"{run}:", *verdict(result.summary))
    print(f"Report: {path}")
    if csv is not None:
        try:
            csv.parent.mkdir(parents=True, exist_ok=True)
            with replacing(csv) as partial, partial.open("wb") as file:
                write_csv(results[0], file)
        except OSError as error:
            raise refusal(csv, error, "choose another file with --csv") from None
        print(f"Trace: {csv}")
    return {"report": str(path), "csv": None if csv is None else str(csv)}


def _destination(runs: list[Path], out: Path | None) -> Path:
    from boltzgrid.experiments.folder import DEFINITION
    from boltzgrid.paper import CLAIMS
    from boltzgrid.record.folder import REPORT, SUMMARY

    if out is not None and out.suffix.lower() in (".pdf", ".svg", ".png", ".csv"):
        raise InputError(
            f"--out {out}: a report is an .html file; its buttons save plots, and --csv the trace"
        )
    if out is not None and out.suffix.lower() in (".html", ".htm"):
        path = out
    elif len(runs) == 1:
        path = (out or runs[0]) / REPORT
    else:
        names = ("comparison.html" if n == 1 else f"comparison-{n}.html" for n in itertools.count(1))
        path = next(free for name in names if not (free := (out or Path()) / name).exists())
    if path.name == REPORT and [run.resolve() for run in runs] != [path.parent.resolve()]:
        for mark, owner in ((SUMMARY, "that run"), (DEFINITION, "that sweep"), (CLAIMS, "the paper")):
            if (path.parent / mark).exists():
                raise InputError(f"{path}: is {owner}'s own report; choose another file with --out")
    return path
