"""DICOM files to volumes: headers, then stacks, then pixels."""
