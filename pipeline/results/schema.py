"""Every key and column of the record, and its type. docs/record.md says what each means.

They are dictionaries because users read them as JSON. A number that does not exist is None here,
and NaN in a table.
"""

from enum import StrEnum
from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

FORMAT_VERSION = 3

Cell = bool | int | float | str | None
Number = float | None
Node = dict[str, object]
"""A config group's option: a class under `_target_`, and its arguments."""

Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Size = Annotated[float, Meta(ge=0, le=1e300)]


class ZoomConfig(TypedDict):
    rounds: Seed
    tol: NotRequired[Size]
    work: NotRequired[Size]
    budget: NotRequired[Size]
    guided: NotRequired[bool]


Axes = TypedDict("Axes", {"eta": object, "lambda": object})


class Config(Axes):
    """One resolved combination of the swept keys. conf/config.yaml explains them."""

    function: str | None
    gradient: str | None
    start: object
    batched: bool
    train: str | None
    maximise: bool
    args: Node
    passed: dict[str, str]
    data: Node
    loss: Node
    penalty: Node
    solver: Node
    schedule: Node
    init: Node
    validation: Node
    objective: str
    epochs: Count | Literal["auto"]
    tol: Size
    seed: Seed
    refit: object
    curve_spacing: Size
    zoom: ZoomConfig
    batch_trials: Count | None
    name: Cell
    description: str | None
    tags: NotRequired[dict[str, Cell]]
    output_dir: str
    tracking: Node
    executor: Node
    report: bool
    figures: list[str]
    lead: str | None
    metric: str | None
    gap: Annotated[float, Meta(gt=0, lt=1)] | None
    choices: dict[str, str | None]
    code_folders: list[str]


class Kind(StrEnum):
    """What a trial does."""

    EXACT = "exact"
    """Finds the optimum itself, and is scored. It has no η, start or curve."""
    STEPS = "steps"
    """Takes steps, and is scored."""
    RACE = "race"
    """Takes steps only to show what its η costs. It has a score only if it reaches an optimum."""


Position = TypedDict("Position", {"eta": Number, "lambda": float})


class Start(TypedDict):
    init: str
    seed: int


class Options(TypedDict, total=False):
    """The settings that a task may have."""

    objective: str
    loss: str
    penalty: str
    solver: str
    schedule: str


class Planned(Position, Start, Options):
    """What is known of a trial before it runs. Its row also has a column per other swept key."""

    trial: int
    round: int
    batch: int
    window: int
    problem: int
    dataset: int
    kind: str
    budget: int


class Measured(TypedDict):
    """What running a trial adds."""

    L: Number
    lambda_max: Number
    scale: float
    outcome: str
    diverged: bool
    epochs: int
    gradients: Number
    stable_below: Number
    final_objective: Number
    optimum: Number
    certificate: Number
    train_loss: Number
    diverged_folds: int
    stalled_folds: int
    val_loss: Number
    val_se: Number
    score: Number
    score_se: Number
    score_folds: list[Number]
    nonzeros: Number
    weight_norm: Number


class TrialRow(Planned, Measured):
    """A row of `trials.parquet`."""


CURVE_COLUMNS = ("trial", "epoch", "gradients", "objective_value", "relative_gap")
SETTINGS = (*Position.__annotations__, *Start.__annotations__)
"""The settings that have a column in every sweep."""
OPTIONS = tuple(Options.__annotations__)
WITHIN_A_WINDOW = (*SETTINGS, "budget")


def shapes_steps(key: str) -> bool:
    """Whether a key only shapes the way to the optimum. An exact trial has no value for it."""
    return key.partition(".")[0] in ("eta", "solver", "schedule", "init", "curve_spacing", "budget")


class Choice(TrialRow):
    """A setting that was chosen, as the row of its first seed."""

    seeds: int
    mean_score: Number


class TestScores(TypedDict, total=False):
    baseline_val_loss: Number
    test_loss: Number
    baseline_test_loss: Number
    test_r2: Number
    test_accuracy: Number
    baseline_test_accuracy: Number
    test_auc: Number
    test_recall: Number
    test_precision: Number
    test_metric: Number


class Best(Choice, TestScores):
    pass


class FarCell(TypedDict):
    """A cell far outside the range of its feature in training."""

    feature: str
    row: int
    value: float


class DataSummary(TypedDict):
    name: str
    target: str
    classes: list[Cell] | None
    n_rows: int
    n_train: int
    n_test: int
    features: list[str]
    spreads: list[Number]
    notes: list[str]
    fingerprint: str
    points: NotRequired[dict[str, list[Number]]]
    truth: NotRequired[dict[str, float]]
    far_test_cells: NotRequired[list[FarCell]]


class Side(TypedDict):
    """The rows that one fit trains on, or is scored on."""

    rows: int
    groups: NotRequired[int]
    span: NotRequired[list[str]]


class FitSides(TypedDict):
    name: str
    train: Side
    scored: Side


class SplitSummary(TypedDict):
    line: str
    kind: str
    column: str | None
    rows_digest: str | None
    folds_digest: str | None
    fits: list[FitSides]


class OtherSplit(TypedDict):
    """The winner's validation under a split that the user may have meant."""

    kind: str
    column: str
    val_loss: Number
    baseline_val_loss: Number
    clearly_worse: bool


class Refit(TypedDict):
    """The saved model, where it was fitted again with the test rows."""

    n_rows: int
    spreads: list[Number]
    outcome: NotRequired[str]
    certificate: NotRequired[Number]
    tamed_cells: NotRequired[int]


Rejection = Literal["diverged", "uncertified", "worse"]
"""Why a refit was not saved."""


class Period(TypedDict):
    """Means over consecutive rows that a fit had not seen."""

    span: list[str]
    part: str
    rows: int
    actual: Number
    predicted: Number
    loss: Number


class Bin(TypedDict):
    """Means over rows with similar predictions, and the standard deviation of their errors."""

    rows: int
    predicted: Number
    actual: Number
    spread: Number


class Errors(TypedDict):
    part: str
    rows: int
    bins: list[Bin]
    unweighted: NotRequired[bool]
    edges: NotRequired[list[Number]]
    counts: NotRequired[list[int]]
    confusion: NotRequired[list[list[int]]]
    flagged: NotRequired[list[list[int]]]


StepFacts = TypedDict(
    "StepFacts",
    {
        "window": int,
        "lambda": float,
        "trials": list[int],
        "trial": int | None,
        "eta": Number,
        "cost": Number,
        "good": list[float] | None,
        "holds_at": Number,
        "diverges_at": Number,
    },
)
"""What one window showed of η."""


Attempt = TypedDict(
    "Attempt",
    {"expand": list[str], "outcome": str, "lambda": Number, "score": Number, "gain_se": Number},
)
"""An expansion that `data.expand=auto` tried, at its best λ: kept, dropped or too_large."""


class TaskFacts(TypedDict):
    """What a task may add to a finding. One that has no table leaves them at `NO_FACTS`."""

    formula: str | None
    scikit_learn: str | None
    link: str | None
    scored_by_squared_error: bool
    data: DataSummary | None
    split: SplitSummary | None
    other_splits: list[OtherSplit]
    refit: Refit | None
    refit_rejected: Rejection | None
    over_time: list[Period]
    errors: Errors | None
    metric: str | None
    scikit_learn_imports: str | None
    model_1se: str | None
    bases: dict[str, str]
    expansions: list[Attempt]


NO_FACTS: TaskFacts = {
    "formula": None,
    "scikit_learn": None,
    "link": None,
    "scored_by_squared_error": False,
    "data": None,
    "split": None,
    "other_splits": [],
    "refit": None,
    "refit_rejected": None,
    "over_time": [],
    "errors": None,
    "metric": None,
    "scikit_learn_imports": None,
    "model_1se": None,
    "bases": {},
    "expansions": [],
}


class Finding(TaskFacts):
    """What a sweep found on one data set."""

    verdict: str
    details: list[str]
    best: Best | None
    best_1se: Choice | None
    best_eta: Choice | None
    step_sizes: list[StepFacts]


class Winner(Finding):
    dataset: int
    model: str | None


class ZoomWindow(TypedDict):
    window: int
    label: str
    guide: int | None
    stop: str | None
    stop_reason: str


Round = TypedDict(
    "Round",
    {
        "window": int,
        "round": int,
        "trials": int,
        "eta": list[Number],
        "lambda": list[float],
        "best_score": Number,
    },
)


class ZoomSummary(TypedDict):
    stop_reason: str
    windows: list[ZoomWindow]
    rounds: list[Round]


class Findings(Finding):
    """The first data set's at the top level, with the verdicts of all."""

    outcomes: dict[str, int]
    swept: list[str]
    zoom: ZoomSummary
    winners: list[Winner]


class Heading(TypedDict):
    name: str
    command: str
    description: str | None


class Summary(Heading, Findings):
    """`summary.json`."""


class Origin(TypedDict):
    dataset: int
    name: str
    source: str
    fingerprint: str
    digests: dict[str, str]
    n_rows: int
    expansions: NotRequired[dict[str, list[Attempt]]]  # by the position of a config


class OwnFile(TypedDict):
    """A Python file of the user's, and the kinds of part that run it."""

    module: str
    path: str
    digest: str
    parts: list[str]


PlanEntry = TypedDict(
    "PlanEntry",
    {
        "round": int,
        "stage": str,
        "kind": str,
        "budget": int,
        "trial": list[int],
        "config": list[int],
        "eta": list[Number],
        "lambda": list[float],
        "values": NotRequired[list[dict[str, int | float]]],
        "own": NotRequired[list[dict[str, Cell]]],
    },
)


class Variant(TypedDict):
    """A config at values that the zoom chose in its ranges."""

    config: int
    values: dict[str, int | float]


class Extended(TypedDict):
    """The sweep whose trials an extension holds."""

    id: str
    name: str
    trials: int
    rounds: int
    added: NotRequired[dict[str, list[Cell]]]
    """By key, the values that were given. `held` has those of them that it had already."""
    held: NotRequired[dict[str, list[Cell]]]
    chosen: NotRequired[list[dict[str, int | None]]]
    """For each of its data sets, the trials that were its `best` and its `best_eta`."""


class Git(TypedDict):
    """The state of the user's repository."""

    commit: str
    dirty: bool


class Manifest(Heading):
    """`manifest.json`."""

    format_version: int
    id: str
    created: str
    rerun_of: str | None
    reproduced: bool | None
    extends: Extended | None
    tags: NotRequired[dict[str, str]]
    git: NotRequired[Git | None]
    parameters: list[str]
    constants: dict[str, Cell]
    datasets: list[Origin]
    own_code: list[OwnFile] | None
    environment: dict[str, str]
    configs: list[Config]
    variants: list[Variant]
    plan: list[PlanEntry]
