"""Fit a random forest or an SVM to features, and store it as an ONNX graph."""

import warnings
from typing import Any

import numpy as np

from radiosift.errors import InputError, missing_extra
from radiosift.morphology.classifier import vote_scores
from radiosift.morphology.features import describe
from radiosift.training.classifier.calibration import HeldOut
from radiosift.training.classifier.examples import UNLABELLED, ClassExamples
from radiosift.training.classifier.recipe import ClassRecipe

_TREES = 200
_SVM_FOLDS = 3


def fit_features(examples: ClassExamples, recipe: ClassRecipe) -> tuple[HeldOut, bytes]:
    try:
        from skl2onnx import to_onnx
        from skl2onnx.common.data_types import FloatTensorType
        from skl2onnx.helpers.onnx_helper import select_model_inputs_outputs
    except ImportError:
        raise missing_extra("A forest or an SVM", "skl2onnx", "features") from None
    features, labels = describe(examples.pictures, examples.numbers), examples.labels
    (held,) = examples.held_out(1, recipe.seed)
    taught, denied = (np.flatnonzero(each & (labels != UNLABELLED)) for each in (~held, held))
    balance = "balance" in recipe.augmentation
    model = _estimator(recipe, balance, int(np.bincount(labels[taught]).min()))
    model.fit(features[taught], labels[taught])
    shape = [("features", FloatTensorType([None, features.shape[1]]))]
    # The converter reads attributes that scikit-learn has deprecated.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        graph = to_onnx(model, initial_types=shape, options={"zipmap": False}, target_opset=18)
    graph = select_model_inputs_outputs(graph, "probabilities")
    # ONNX Runtime prints a warning for each constant that only the dropped output used.
    used = {name for node in graph.graph.node for name in node.input}
    for constant in [each for each in graph.graph.initializer if each.name not in used]:
        graph.graph.initializer.remove(constant)
    shares = model.predict_proba(features[denied]) if len(denied) else np.zeros((0, 1))
    return HeldOut(examples, denied, vote_scores(shares), balance), graph.SerializeToString()


def _estimator(recipe: ClassRecipe, balance: bool, fewest: int) -> Any:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    weight = "balanced" if balance else None
    if recipe.network == "forest":
        return RandomForestClassifier(_TREES, class_weight=weight, random_state=recipe.seed)
    if fewest < _SVM_FOLDS:
        raise InputError(f"An SVM needs {_SVM_FOLDS} sources of each class. Try a forest.")
    machine = CalibratedClassifierCV(SVC(C=3, class_weight=weight), cv=_SVM_FOLDS, ensemble=False)
    return make_pipeline(StandardScaler(), machine)
