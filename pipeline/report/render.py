"""From figure functions to files."""

import io
import pkgutil
import re
import warnings
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from pipeline.errors import UserError, nearest
from pipeline.report.canvas import theme
from pipeline.report.figures import built_in, for_the_page
from pipeline.report.plot import FigureFunction, Plot
from pipeline.report.tables import write_table
from pipeline.results.files import atomic
from pipeline.results.ranking import by_dataset
from pipeline.results.record import Record

_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Picture:
    """A saved figure as the page shows it. One that could not be drawn has no `source`."""

    name: str
    title: str
    caption: str
    source: str = ""
    files: Sequence[str] = ()
    table: pd.DataFrame | None = None
    inches: float = 0.0


def figure_functions(record: Record, extra: Sequence[str] = ()) -> dict[str, FigureFunction]:
    """The built-in figures and then the user's, by the name that their files take."""
    return for_the_page(record) | {re.sub(r"\W", "_", path): _resolve(path) for path in extra}


def _resolve(path: str) -> FigureFunction:
    try:
        function = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"The figure {path!r} cannot be imported ({error}). Give it as module.function, "
            "with the module in the working folder or installed."
        ) from error
    if not callable(function):
        raise UserError(f"The figure {path!r} is no function. Give it as module.function.")
    return function


def draw(name: str, function: FigureFunction, record: Record) -> Picture | None:
    """Draw and save one figure. Its failure is a warning, and does not cost the whole report."""
    try:
        with theme():
            plot = function(record)
            return None if plot is None else save(name, plot, record.folder)
    except UserError:
        raise
    except Exception as error:
        message = f"The figure {name} could not be drawn: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return Picture(name, name, message)


def save(name: str, plot: Plot, folder: Path) -> Picture:
    suffix, kind = ("gif", "gif") if plot.frames else ("svg", "svg+xml")
    content = _gif(plot) if plot.frames else _svg(plot)
    files = [f"figures/{name}.{suffix}"]
    with atomic(folder / files[0]) as scratch:
        scratch.write_bytes(content)
    if plot.data is not None:
        files.append(f"tables/{name}.csv")
        write_table(plot.data, folder / files[1])
    source = f"data:image/{kind};base64,{b64encode(content).decode()}"
    table = plot.data if plot.listed else None
    return Picture(name, plot.title, plot.caption, source, files, table, plot.figure.get_figwidth())


def export(record: Record, name: str, path: str | Path, dpi: int = 200) -> None:
    """Draw one figure, by its name or dotted path, in the format that `path`'s suffix names."""
    own = built_in(record)
    if name not in own and "." not in name:
        raise UserError(f"There is no figure {name!r}. {nearest(name, own)}")
    function = own.get(name) or _resolve(name)
    with theme():
        plot = function(by_dataset(record)[0])
        if plot is None:
            raise UserError(f"The sweep {record.name} lacks the data for the figure {name!r}.")
        with atomic(Path(path)) as scratch:
            if plot.frames and scratch.suffix == ".gif":
                scratch.write_bytes(_gif(plot))
            else:
                plot.figure.savefig(scratch, dpi=dpi)


def _svg(plot: Plot) -> bytes:
    buffer = io.BytesIO()
    plot.figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _NOT_XML.sub(b" ", buffer.getvalue())


def _gif(plot: Plot) -> bytes:
    """The still parts are drawn once, where matplotlib's writers draw them for every frame."""
    canvas = FigureCanvasAgg(plot.figure)
    for artist in plot.frames[0]():
        artist.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(plot.figure.bbox)
    images = []
    for frame in plot.frames:
        canvas.restore_region(background)
        for artist in frame():
            plot.figure.draw_artist(artist)
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    palette = images[-1].quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    buffer = io.BytesIO()
    milliseconds = [160] * len(rest) + [1500]
    first.save(buffer, "gif", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return buffer.getvalue()
