"""Execute each notebook at a small size, in a scratch folder. They share a process and a store, both slow to start."""

import os
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

os.environ |= {"ALLOT_NOTEBOOK_STEPS": "8192", "MPLBACKEND": "agg", "MLFLOW_DISABLE_TELEMETRY": "true"}
os.environ.pop("MLFLOW_TRACKING_URI", None)

shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
notebooks = sorted(Path(__file__).resolve().parent.glob("*.ipynb"))
with TemporaryDirectory() as folder, chdir(folder):
    for notebook in notebooks:
        print(f"Executing {notebook.name}", flush=True)
        shell.safe_execfile_ipy(notebook, raise_exceptions=True)
        shell.reset()  # no notebook may lean on another's names
