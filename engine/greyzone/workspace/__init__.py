"""The SQLite store of patients, findings, labels and samples."""
