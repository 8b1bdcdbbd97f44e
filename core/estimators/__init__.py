"""scikit-learn estimators, and the tuning curve that one fit of each yields."""
