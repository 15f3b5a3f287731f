"""Scoring a model on a data set, or a recipe by cross-validation, and showing the results."""

from edge_asc.training.evaluation.crossvalidation import cross_validate
from edge_asc.training.evaluation.metrics import summarise
from edge_asc.training.evaluation.predictions import Evaluation
from edge_asc.training.evaluation.scoring import score_model

__all__ = ["Evaluation", "cross_validate", "score_model", "summarise"]
