"""The metrics that the option `metric` names: one entry each."""

import math
import sys

from . import confusion
from .base import (
    UNSCALED,
    BrierScore,
    LossMetric,
    LossReducer,
    Metric,
    compute_brier_losses,
    compute_log_losses,
)
from .confusion import ConfusionMetric
from .ranking import AveragePrecision, RocAuc

BALANCED_ACCURACY = ConfusionMetric(
    name="balanced_accuracy",
    label="balanced accuracy",
    description="the unweighted mean of the per-class recalls",
    code="balanced_accuracy_score(y_true, y_pred)",
    formula=confusion.compute_balanced_accuracy,
)
_ENTRIES = (
    BALANCED_ACCURACY,
    ConfusionMetric(
        name="accuracy",
        label="accuracy",
        description="the fraction of correct predictions",
        code="accuracy_score(y_true, y_pred)",
        formula=confusion.compute_accuracy,
    ),
    ConfusionMetric(
        name="macro_f1",
        label="macro F1",
        description="the unweighted mean of the per-class F1 scores",
        code='f1_score(y_true, y_pred, average="macro")',
        formula=confusion.compute_macro_f1,
    ),
    ConfusionMetric(
        name="mcc",
        label="MCC",
        description="the Matthews correlation coefficient, from −1 to 1",
        code="matthews_corrcoef(y_true, y_pred)",
        formula=confusion.compute_mcc,
        unit=UNSCALED,
        bounds=(-1.0, 1.0),
    ),
    RocAuc(
        name="roc_auc",
        label="ROC AUC",
        description="the area under the ROC curve, one-vs-rest; 50 is chance",
        code="roc_auc_score(pd.get_dummies(y_true), y_proba[sorted(set(y_true))])",
    ),
    AveragePrecision(
        name="average_precision",
        label="average precision",
        description="the area under the precision-recall curve",
        code="average_precision_score(pd.get_dummies(y_true), y_proba[sorted(set(y_true))])",
        is_single_class=True,
    ),
    BrierScore(
        name="brier",
        label="Brier score",
        description="the mean squared error of the probabilities, so lower is better",
        code="brier_score_loss(y_true, y_proba, labels=y_proba.columns)",
        loss=LossReducer(compute_brier_losses),
        unit=UNSCALED,
    ),
    LossMetric(
        name="log_loss",
        label="log loss",
        description="the cross-entropy of the probabilities, so lower is better",
        code="log_loss(y_true, y_proba, labels=y_proba.columns)",
        loss=LossReducer(compute_log_losses),
        unit=UNSCALED,
        bounds=(0.0, -math.log(sys.float_info.epsilon)),
    ),
    ConfusionMetric(
        name="recall",
        label="recall",
        description="the true positive rate of one class",
        code='recall_score(y_true, y_pred, labels=[FOCUS], average="macro")',
        formula=confusion.compute_recall,
        is_single_class=True,
    ),
    ConfusionMetric(
        name="f1",
        label="F1",
        description="the harmonic mean of a class's recall and precision",
        code='f1_score(y_true, y_pred, labels=[FOCUS], average="macro")',
        formula=confusion.compute_f1,
        is_single_class=True,
    ),
)
METRICS: dict[str, Metric] = {metric.name: metric for metric in _ENTRIES}
# scikit-learn's scorer names, where they differ from ours.
SCORER_NAMES = {
    "f1_macro": "macro_f1",
    "recall_macro": "balanced_accuracy",
    "matthews_corrcoef": "mcc",
    "roc_auc_ovr": "roc_auc",
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
}
