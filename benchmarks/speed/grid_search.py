"""The baseline for `compare`: a scikit-learn grid search. It must import nothing of Splitlab's.

As a program, it takes a CSV file and a pickled `SearchPlan`, and starts cold like a user's script.
"""

import pickle
import sys
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_predict


class SearchPlan(TypedDict):
    """The inputs of a search. `repeats` holds each repeat's (train_indices, test_indices) pairs."""

    estimator: Any
    param_grid: dict[str, Any]
    repeats: list[list[Any]]


def run_grid_search(frame: pd.DataFrame, plan: SearchPlan) -> list[float]:
    """Search the grid on all splits, then score each criterion's best parameters per repeat."""
    X = pd.get_dummies(frame.drop(columns="y")).to_numpy(dtype=np.float32)
    y, estimator = pd.factorize(frame["y"], sort=True)[0], plan["estimator"]
    search = GridSearchCV(
        estimator, plan["param_grid"], scoring="balanced_accuracy", n_jobs=-1, refit=False
    )
    # One search for each repeat, because the overhead of a search grows faster than its fit count.
    by_repeat = [search.set_params(cv=splits).fit(X, y).cv_results_ for splits in plan["repeats"]]
    mean_scores = np.mean([results["mean_test_score"] for results in by_repeat], axis=0)
    candidates, scores = pd.DataFrame(by_repeat[0]).assign(mean_test_score=mean_scores), []
    for _, results in candidates.groupby("param_criterion"):
        best_index = results["mean_test_score"].to_numpy().argmax()
        estimator.set_params(**results["params"].iloc[best_index])
        for splits in plan["repeats"]:
            y_pred = cross_val_predict(estimator, X, y, cv=splits, n_jobs=-1)
            scores.append(balanced_accuracy_score(y, y_pred))
    return scores


if __name__ == "__main__":
    print(run_grid_search(pd.read_csv(sys.argv[1]), pickle.loads(Path(sys.argv[2]).read_bytes())))
