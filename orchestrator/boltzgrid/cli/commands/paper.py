"""the paper's experiments and claims, as one report"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from textwrap import fill
from typing import Any

from boltzgrid.cli import options
from boltzgrid_node import __version__


def configure(parser: ArgumentParser) -> None:
    options.add_output(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    from pydantic_core import to_json

    from boltzgrid.paper import CLAIMS
    from boltzgrid.paper.claims import claims_of
    from boltzgrid.paper.page import paper_page
    from boltzgrid.paper.study import assumptions, run_study
    from boltzgrid.record.folder import REPORT, SCENARIO, claim, write_whole

    assumed = assumptions()
    with options.output_folder(arguments, "paper") as folder:
        # The claim's mark goes again, since no one scenario describes this folder.
        claim(folder)
        try:
            study = run_study()
            claims = claims_of(study)
            runs = study.case_study | {f"drift of {form}": run for form, run in study.drift.items()}
            outcome = {
                "version": __version__,
                "assumed": assumed,
                "claims": [{"number": number, **asdict(each)} for number, each in enumerate(claims, 1)],
                "runs": {name: run.summary for name, run in runs.items()},
                "report": str(folder / REPORT),
            }
            write_whole(folder / REPORT, paper_page(study, claims))
            write_whole(folder / CLAIMS, to_json(outcome, indent=2, inf_nan_mode="null") + b"\n")
        finally:
            (folder / SCENARIO).unlink()

    print(fill("Assumed: " + "; ".join(f"{key}: {value}" for key, value in assumed.items()), 100))
    for number, each in enumerate(claims, 1):
        print("", fill(f"{number}. {each.claim}", 100, subsequent_indent="   "), sep="\n")
        print(fill(f"It {each.verdict}. {each.measured}", 100, initial_indent="   ", subsequent_indent="   "))
    print(f"\nReport: {folder / REPORT}")
    return outcome
