"""The parameters and attributes that mean the same wherever they appear."""

PARAMETERS = """
X : array, data frame or sparse matrix of shape (rows, columns)
    A frame's columns are matched by name, and its text and categories become dummies.
y : array, series or data frame of shape (rows,) or (rows, targets), or column names
    Leave it out if the formula has a left side. A column that is named is not part of X.
sample_weight : array of shape (rows,), or a column's name
    Rows of weight zero do not count.
offset : float, or array of shape (rows,) or (rows, scores), or column names
    Added to the scores: for the log link, the log of an exposure. After a fit with one, new rows
    need one too, and 0 gives rates. One that was named is read from their frame.
clusters : labels of shape (rows,) or (rows, 2), or column names
    Asks for clustered errors, one way or two.
groups : labels of shape (rows,), or a column's name
    For a splitter that takes them, such as `GroupKFold`.
fit_intercept : bool
    Whether to fit a constant term. It is never penalised.
standardize : bool
    Whether to penalise each coefficient in its column's weighted standard deviations.
    `coef_` is in the original units either way.
positive : bool
    Whether to keep every coefficient at or above zero.
l1_ratio : float
    The share of the penalty that is L1. The rest is L2.
warm_start : bool
    Whether `fit` starts from the last solution.
interaction_only : bool
    Whether to leave out every product in which a column appears twice.
class_weight : dict or "balanced"
    A factor for the rows of each class. "balanced" gives all classes the same total weight.
multi_class : {"multinomial", "ovr"}
    For three classes or more: one softmax model, or one model for each against the rest.
cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}
    The errors of `summary`, intervals and tests. For clustered errors pass `clusters` to `fit`.
lags : int
    For "HAC": the furthest lag that is correlated. The default grows slowly with the rows.
weight_type : {"precision", "frequency"}
    Whether a weight is the inverse of its row's variance, or counts copies of the row. Only
    inference depends on it.
formula : str
    Such as "log(y) ~ x + group", for a data frame as X. It is code, and is evaluated.
missing : {"raise", "drop"}
    What to do about a row that holds a NaN, a null or a masked entry.
unseen : {"average", "nan", "raise"}
    What a new row gets for a level that the fit never saw: the weighted mean effect of the fit's
    rows, with a warning and no interval; a prediction of NaN; or an error.
n_jobs : int
    Threads. The default is every core this process may use. Results do not depend on it.
random_state : int, Generator or RandomState
    A seed gives the same bits at any `n_jobs`.
verbose : bool
    Whether to show progress. By default it appears after three seconds.
level : float
    The coverage of intervals.
target : int
    Which column of y to show.
ax : matplotlib.axes.Axes
    Where to draw. The default is a new figure.
"""

ATTRIBUTES = """
coef_ : ndarray of shape (terms,) or (targets, terms)
    A coefficient for each of `terms_`.
intercept_ : float or ndarray of shape (targets,)
    Zero if there is none.
terms_ : list of str
    X's columns, or their dummies, transforms and powers.
n_features_in_ : int
    The columns that X had.
feature_names_in_ : ndarray of str
    Set if X was a frame with string column names.
classes_ : ndarray
    The sorted labels of the rows that count, or the column numbers of a multi-label y.
title : str
    The model, its rows and its kind of errors.
terms : list of str
    Their names, the intercept first.
targets : list of str
    The names of the columns of y, or of the classes that are compared with the base.
index : pandas.Index or None
    That of X, if it had one.
estimate : ndarray of shape (terms,) or (targets, terms)
    The intercept and the coefficients.
stderr : ndarray
    Standard errors; NaN where the data cannot tell.
lower, upper : ndarray
    The bounds of the intervals.
level : float
    Their coverage.
notes : list of str
    What a reader should know about these figures.
statistic, pvalue : ndarray
    The two-sided test of each term against zero.
cov : ndarray of shape (terms, terms) or (targets, terms, terms)
    The covariance of the estimates.
n : int
    The observations that counted.
dropped : int
    The rows left out as missing, or for a weight of zero.
df_model, df_resid : float
    The degrees of freedom of the slopes, and of the residuals.
df : float
    Those of the t distribution that tests and intervals use; infinite for the normal one.
loglik, aic, bic : float, or ndarray of shape (targets,)
    The log-likelihood, and the information criteria of Akaike and Schwarz.
"""
