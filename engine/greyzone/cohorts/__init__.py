"""Cohort tables, and the samples that their rows describe."""
