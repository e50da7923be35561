"""Draws the docs' figures again from fresh sweeps: `python docs/images/redraw.py`."""

import tempfile
from pathlib import Path

from PIL import Image

from pipeline import api
from pipeline.report.render import export

# By recipe: each image, and the figure that it shows.
IMAGES = {
    "overview": {"zoom.png": "zoom", "stability.png": "stability"},
    "quadratic": {"quadratic.png": "steps"},
    "line_fit": {"line_fit.png": "descent", "line_fit.gif": "animation"},
    "step_size": {"step_size.png": "convergence"},
    "initialization": {"initialization.png": "starts"},
    "total_vs_average": {"total_vs_average.png": "objectives"},
    "sgd_vs_gd": {"sgd_vs_gd.png": "methods"},
    "conditioning": {"conditioning.png": "methods"},
    "variance": {"variance.png": "methods"},
    "ridge_zoom": {"ridge_zoom.png": "zoom"},
    "lasso_path": {"lasso_path.png": "path"},
    "local_minima": {"local_minima.png": "descent"},
    "curved_valley": {"curved_valley.png": "descent"},
    "net_starts": {"net_starts.png": "starts"},
}

with tempfile.TemporaryDirectory() as outputs:
    for recipe, images in IMAGES.items():
        sweep = api.run(f"experiment={recipe}", "tracking=none", "report=false", output_dir=outputs)
        for name, figure in images.items():
            path = Path(__file__).with_name(name)
            export(sweep, figure, path, dpi=120)
            if path.suffix == ".png":
                small = Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
                small.save(path, optimize=True)
