"""The files that the command line writes."""

import tempfile
from pathlib import Path
from typing import Any

from bandax.core.errors import InputError
from bandax.results.datasets import varying_dims
from bandax.results.files import reason, replacing
from bandax.results.result import Result
from bandax.study.grid import Grid


class Outputs:
    def __init__(self, folder: Path, environment: Any) -> None:
        measures = next(Grid({"environment": environment}).points())["environment"].measures()
        primary = next(name for name, measure in measures.items() if measure.primary)
        self.folder = folder.expanduser()
        names = ("result.nc", "summary.csv", f"{primary}.png", f"{primary}_sweep.png")
        self._paths = [self.folder / name for name in names]

    def check(self, overwrite: bool) -> None:
        """Find, before a long run, what would stop its files being written. Nothing is left behind."""
        try:
            nearest = next(path for path in (self.folder, *self.folder.absolute().parents) if path.exists())
            with tempfile.NamedTemporaryFile(dir=nearest):
                earlier = [path for path in self._paths if path.exists()]
        except OSError as error:
            raise InputError(f"The folder {self.folder} cannot be written: {reason(error)}.") from None
        if folders := [path for path in earlier if path.is_dir()]:
            raise InputError(f"{folders[0]} is a folder, so it cannot be written. Choose another --out.")
        if earlier and not overwrite:
            raise InputError(
                f"{self.folder} already holds {', '.join(path.name for path in earlier)}. "
                "Choose another --out, or add --overwrite."
            )

    def write(self, result: Result) -> list[Path]:
        from matplotlib.figure import Figure  # not pyplot, which would look for a display

        from bandax.results.style import FIGURE

        data, summary, curves, sweep = self._paths
        self.folder.mkdir(parents=True, exist_ok=True)
        result.save(data)
        for earlier in (summary, curves, sweep):  # they must not pass for this result's
            earlier.unlink(missing_ok=True)
        result.save_summary(summary)
        plots: dict[Path, Any] = {curves: result.plot}
        if any(map(varying_dims, result.values())):
            plots[sweep] = result.plot_sweep
        for path, plot in plots.items():
            figure = Figure(**FIGURE)
            plot(ax=figure.add_subplot())
            with replacing(path) as temporary:
                figure.savefig(temporary, format="png", dpi=120)
        return [data, summary, *plots]
