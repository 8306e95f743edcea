"""What the files in Allot's folders are called."""

CONFIG = "config.yaml"
POLICY = "policy.pt"
RULES = "rules.pt"  # of an evaluation without a policy
HISTORY = "history.json"
Q_TABLE = "table.json"
CHECKPOINTS = "checkpoints"
BEST, FINAL, RESUME = (f"{CHECKPOINTS}/{name}.pt" for name in ("best", "final", "resume"))

RESULTS, REPORT, PICTURE = "results.json", "report.html", "picture.png"
RESULT_FILES = (RESULTS, REPORT, PICTURE)

COMPARISON_PAGE, COMPARISON_LATEX, PER_SEED = "comparison.html", "comparison.tex", "per_seed.csv"
COMPARISON_FILES = (COMPARISON_PAGE, COMPARISON_LATEX, PER_SEED)
SEARCH_RESULT = "optimization_results.yaml"  # written by Hydra's Optuna sweeper
OUTCOMES = ".jobs"  # the folder that marks a sweep

JOURNAL = "tracking.jsonl"
PROGRESS = "mlflow.json"  # the MLflow run's id, and how much of the journal it has
UPLOAD_LOG = "tracking.log"
TRACKING_FILES = (JOURNAL, PROGRESS, UPLOAD_LOG)


def step_checkpoint(step: int | str) -> str:
    return f"{CHECKPOINTS}/step_{step}.pt"
