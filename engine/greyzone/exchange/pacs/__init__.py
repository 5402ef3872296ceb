"""Finds, retrieves and sends studies, by DIMSE or DICOMweb."""
