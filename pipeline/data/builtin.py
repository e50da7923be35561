"""Tables that need no file and no network."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pipeline.data.limits import require_room
from pipeline.data.spec import Supplied
from pipeline.errors import UserError

_MEASURES = (
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave points", "symmetry", "fractal dimension"),
)


@dataclass(frozen=True)
class Diabetes:
    """442 patients of Efron, Hastie, Johnstone and Tibshirani (2004), in raw units."""

    def load(self) -> Supplied:
        names = ("age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6")
        X = np.loadtxt(_bundled("diabetes_data_raw.csv.gz"))
        return Supplied(X, np.loadtxt(_bundled("diabetes_target.csv.gz")), names, "progression")


@dataclass(frozen=True)
class BreastCancer:
    """569 tumours of Wolberg, Street and Mangasarian (1995): benign or malignant."""

    def load(self) -> Supplied:
        forms = ("mean {}", "{} error", "worst {}")
        names = tuple(form.format(measure) for form in forms for measure in _MEASURES)
        rows = np.loadtxt(_bundled("breast_cancer.csv"), delimiter=",", skiprows=1)
        diagnosis = np.where(rows[:, -1] == 0, "malignant", "benign")
        return Supplied(rows[:, :-1], diagnosis, names, "diagnosis")


@dataclass(frozen=True)
class Wine:
    """178 wines of three cultivars, from Forina and others (1991)."""

    def load(self) -> Supplied:
        names = (
            *("alcohol", "malic acid", "ash", "alkalinity of ash", "magnesium", "phenols"),
            *("flavanoids", "other phenols", "proanthocyanins", "colour", "hue", "OD280/OD315"),
            "proline",
        )
        rows = np.loadtxt(_bundled("wine_data.csv"), delimiter=",", skiprows=1)
        return Supplied(
            rows[:, :-1], np.array([*"ABC"])[rows[:, -1].astype(int)], names, "cultivar"
        )


@dataclass(frozen=True)
class Synthetic:
    """Standard normal columns with corr(xᵢ, xⱼ) = correlation^|i − j|, and y = Xw + noise · ε.

    `informative` weights, evenly spread, are ±1 to ±3 and the others 0. With `classification`
    ε is logistic and y is 1 where the sum is positive, so the true log-odds are Xw / noise.
    """

    rows: int = 500
    features: int = 20
    informative: int = 5
    correlation: float = 0.5
    noise: float = 1.0
    classification: bool = False
    seed: int = 0

    def load(self) -> Supplied:
        _at_least(self, int, rows=1, features=1, informative=0, seed=0)
        _at_least(self, float, noise=0, correlation=-1)
        if self.correlation > 1:
            raise UserError("data.source.correlation is above 1. Give a number from -1 to 1.")
        require_room("The synthetic table", self.rows, self.features)
        rng = np.random.default_rng(self.seed)
        columns = rng.standard_normal((self.features, self.rows))
        for j in range(1, self.features):
            columns[j] *= np.sqrt(1 - self.correlation**2)
            columns[j] += self.correlation * columns[j - 1]
        count = min(self.informative, self.features)
        w = np.zeros(self.features)
        used = np.arange(count) * self.features // max(count, 1)
        w[used] = rng.uniform(1, 3, count) * rng.choice([-1, 1], count)
        # Summed column by column: a BLAS product would round differently on each machine.
        y = sum((w[j] * columns[j] for j in used), np.zeros(self.rows))
        if self.classification:
            y = (y + self.noise * rng.logistic(size=self.rows) > 0).astype(float)
            w /= self.noise or 1
        else:
            y += self.noise * rng.standard_normal(self.rows)
        names = tuple(f"x{j + 1}" for j in range(self.features))
        return Supplied(columns.T, y, names, "y", dict(zip(names, w.tolist(), strict=True)))


@dataclass(frozen=True)
class Line:
    """y = slope · x + intercept + noise · ε, with x uniform on [0, width] and ε normal."""

    rows: int = 100
    slope: float = 2.0
    intercept: float = 1.0
    noise: float = 1.0
    seed: int = 0
    width: float = 5.0

    def load(self) -> Supplied:
        _at_least(self, int, rows=1, seed=0)
        _at_least(self, float, noise=0, width=0, slope=-np.inf, intercept=-np.inf)
        require_room("The line's table", self.rows, 2)
        rng = np.random.default_rng(self.seed)
        x = rng.uniform(0, self.width, self.rows)
        y = self.slope * x + self.intercept + self.noise * rng.standard_normal(self.rows)
        return Supplied(x[:, None], y, ("x",), "y", {"x": float(self.slope)})


@dataclass(frozen=True)
class Quadratic:
    """The one row whose squared loss is a w² + b w, plus the constant b² / 4a."""

    a: float = 1.0
    b: float = -4.0

    def load(self) -> Supplied:
        _at_least(self, float, a=0, b=-np.inf)
        if self.a == 0:
            raise UserError("With data.source.a=0 there is no minimum. Give a positive number.")
        x = np.sqrt(self.a)
        truth = {"x": -self.b / (2 * self.a)}
        return Supplied(np.array([[x]]), np.array([-self.b / (2 * x)]), ("x",), "y", truth)


def _bundled(name: str) -> Path:
    """A data file of scikit-learn, found without the second that importing it takes."""
    package = find_spec("sklearn")
    assert package is not None and package.origin is not None
    return Path(package.origin).parent / "datasets" / "data" / name


def _at_least(source: object, kind: type, **bounds: float) -> None:
    for key, least in bounds.items():
        value = getattr(source, key)
        fits = isinstance(value, (int, np.integer, kind))
        if not (fits and least <= value < np.inf):
            wanted = "a whole number" if kind is int else "a finite number"
            bound = f" from {least}" if least > -np.inf else ""
            raise UserError(f"data.source.{key}={value} cannot be used. Give {wanted}{bound}.")
