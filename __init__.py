"""Splitlab: Gini, entropy, or does it not matter? Start with `help(splitlab.compare)`."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.1"

if TYPE_CHECKING:
    from .core.analysis.curves import DepthCurves as DepthCurves
    from .core.analysis.evidence import Evidence as Evidence
    from .core.analysis.imbalance import Imbalance as Imbalance
    from .core.analysis.levers import Levers as Levers
    from .core.analysis.model_comparison import ForestComparison as ForestComparison
    from .core.analysis.model_comparison import TreeComparison as TreeComparison
    from .core.analysis.timing import Timing as Timing
    from .core.analysis.training_set import TrainingSet as TrainingSet
    from .core.analysis.verdict import Verdict as Verdict
    from .core.api import compare as compare
    from .core.api import compare_trees as compare_trees
    from .core.api import depth_curves as depth_curves
    from .core.api import evidence as evidence
    from .core.api import imbalance as imbalance
    from .core.api import levers as levers
    from .core.api import rank_features as rank_features
    from .core.api import report as report
    from .core.api import timing as timing
    from .core.io.bundled import bundled_table as bundled_table
    from .core.io.read import read_table as read_table
    from .core.io.table import Table as Table
    from .core.preprocessing.pipeline import DecisionPipeline as DecisionPipeline
    from .core.preprocessing.preprocessor import Preprocessor as Preprocessor
    from .core.reporting.script import make_script
    from .core.tree.ranking import Ranking as Ranking
    from .core.utils.cluster import cluster as cluster
    from .core.utils.validation import SplitlabError as SplitlabError

    script = make_script
# In a checkout, pytest imports this file outside any package.
elif __package__:
    # Each name is imported on first use. The libraries take seconds to load: the command must
    # handle Ctrl+C before they do, and `inspect` and `gain` do not need scikit-learn.
    _NAMES_BY_MODULE = {
        "analysis.curves": ["DepthCurves"],
        "analysis.evidence": ["Evidence"],
        "analysis.imbalance": ["Imbalance"],
        "analysis.levers": ["Levers"],
        "analysis.model_comparison": ["ForestComparison", "TreeComparison"],
        "analysis.timing": ["Timing"],
        "analysis.training_set": ["TrainingSet"],
        "analysis.verdict": ["Verdict"],
        "api": [
            "compare",
            "compare_trees",
            "depth_curves",
            "evidence",
            "imbalance",
            "levers",
            "rank_features",
            "report",
            "timing",
        ],
        "io.bundled": ["bundled_table"],
        "io.read": ["read_table"],
        "io.table": ["Table"],
        "preprocessing.pipeline": ["DecisionPipeline"],
        "preprocessing.preprocessor": ["Preprocessor"],
        "reporting.script": ["script"],
        "tree.ranking": ["Ranking"],
        "utils.cluster": ["cluster"],
        "utils.validation": ["SplitlabError"],
    }
    __all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                attribute = "make_script" if name == "script" else name
                return getattr(import_module(f".core.{module}", __name__), attribute)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
