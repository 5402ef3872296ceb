"""Nodule guidelines as pure functions over frozen values. Each result names the rule that fired."""
