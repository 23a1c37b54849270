"""What a run gives back, and what its folder reads as."""

from html import escape
from pathlib import Path
from typing import Self

from boltzgrid.analysis.verdict import verdict
from boltzgrid.record.folder import report_path
from boltzgrid.record.reader import read_record
from boltzgrid.record.record import Record
from boltzgrid.report.sections import report_of, write_report


class Result(Record):
    """The summary's keys are also attributes and items: `result.converged`, `result["cost"]`."""

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(record.scenario, record.summary, record.folder, record.source)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a run's folder, also that of a run that was killed. A damaged one is refused."""
        record, damage = read_record(Path(folder))
        if damage is not None:
            raise damage
        return cls.of(record)

    def write_report(self, path: str | Path | None = None) -> Path:
        """Write the report to `path`, by default report.html in the run's folder or the working one."""
        return write_report([self], report_path(path, self.folder))

    def __repr__(self) -> str:
        return f"<Result of {self.scenario.name!r}: {' '.join(verdict(self.summary))}>"

    def _repr_html_(self) -> str:
        """The report in a frame of its own, after the verdict, which shows even where frames are removed."""
        page = report_of([self]).decode().replace("&", "&amp;").replace('"', "&quot;")
        return (
            f"<p>{escape(' '.join(verdict(self.summary)))}</p>"
            '<iframe title="boltzgrid report" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:720px;border:1px solid #d5dae0" srcdoc="{page}"></iframe>'
        )
