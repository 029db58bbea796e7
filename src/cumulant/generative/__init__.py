"""Generative models: joint distributions over the cells of a table, and Bayes classifiers."""
