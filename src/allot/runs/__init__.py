"""The one owner of files: run and output folders, the run's record, the journal and MLflow."""
