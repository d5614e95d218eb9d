"""The scikit-learn regressors."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import uat_keras as uat

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (50, 2)), columns=["a", "b"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [uat.SymbolicRegressor(1e-4), uat.CurveRegressor(options={"degree": 1, "sinusoids": 0})],
    ids=["symbolic", "curve"],
)
def test_passes_the_estimator_checks(estimator):
    assert {result["status"] for result in check_estimator(estimator)} <= {"passed", "skipped"}


@pytest.mark.parametrize(
    ("estimator", "formula"),
    [(uat.SymbolicRegressor(), "a*b - 2*b"), (uat.CurveRegressor("h*exp(-x/t)"), "3*exp(-b)")],
)
def test_cross_validates_in_a_pipeline(estimator, formula):
    pipeline = make_pipeline(MinMaxScaler(), estimator)
    assert cross_val_score(pipeline, X, X.eval(formula), cv=KFold(2)) == approx([1, 1])


def test_law_uses_the_feature_names():
    assert uat.SymbolicRegressor().fit(X, X.a / X.b).law_.formula() == "a/b"


def test_curve_uses_the_given_feature_and_sigma():
    regressor = uat.CurveRegressor("m*x", feature=0).fit(X, X.b, sigma=100)
    assert regressor.feature_ == 0
    assert regressor.fit_.parameters["m"].stderr == approx(100 / np.linalg.norm(X.a))
    with pytest.raises(ValueError, match="`feature` to be at most 1"):
        uat.CurveRegressor(feature=2).fit(X, X.b)


def test_star_import_does_not_need_scikit_learn():
    assert not {"CurveRegressor", "SymbolicRegressor"} & set(uat.__all__)
