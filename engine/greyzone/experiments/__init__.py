"""The four papers' comparisons, through the training code that Retrain uses."""
