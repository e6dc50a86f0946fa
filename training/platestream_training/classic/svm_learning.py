"""Learning Gao's classifiers.

libsvm's time grows with the square of its samples, and a classifier's cost with its support
vectors. So libsvm finds C, gamma and the support vectors on a sample; those are clustered down to
a budget; and the margins on that reduced set are then fitted to all the glyphs.
"""

import logging
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVC

from platestream_classify.svm import ANY_CHINESE, CLASSES, STEP, Machine, Machines
from platestream_shared.alphabet import CHINESE
from platestream_shared.arrays import Floats, Ints, Pixels
from platestream_training.classic.database import GlyphDatabase
from platestream_training.classic.wavelets import learn_features

log = logging.getLogger(__name__)

SUPPORT_VECTORS = {"alphanumeric": 1536, "chinese": 1024, "letter": 384, "digit": 256}
SITE_VECTORS = 256
FOLDS = 5
SEARCH_GLYPHS, LIBSVM_GLYPHS, MAX_GLYPHS = 2000, 16_000, 120_000


def examples(database: GlyphDatabase, name: str) -> tuple[Pixels, Ints]:
    """The glyphs that one classifier is for, with the positions of their classes."""
    labels = database.labels
    if name == "alphanumeric":
        labels = np.where(np.isin(labels, list(CHINESE)), ANY_CHINESE, labels)
    indices = np.char.find(CLASSES[name], labels)
    return database.glyphs[indices >= 0], indices[indices >= 0]


def cross_validated(features: Floats, labels: Ints) -> SVC:
    """An unfitted RBF SVM with the C and gamma that win 5-fold cross-validation."""
    grid = {"C": [2, 8, 32], "gamma": [g / features.shape[1] for g in (0.25, 0.5, 1)]}
    search = GridSearchCV(SVC(), grid, cv=KFold(FOLDS), refit=False)
    return SVC(**search.fit(features[:SEARCH_GLYPHS], labels[:SEARCH_GLYPHS]).best_params_)


def _evened(labels: Ints, limit: int, random: np.random.Generator) -> Ints:
    """A shuffled sample of at most `limit`, which thins the common classes first."""
    keys = random.random(len(labels)) * np.bincount(labels)[labels] ** 0.5
    return random.permutation(np.argsort(keys)[:limit])


def _clustered(features: Floats, labels: Ints, budget: int) -> Floats:
    if len(features) <= budget:
        return np.rint(features)
    centres = [
        KMeans(max(1, len(own) * budget // len(labels)), n_init=1, random_state=0)
        .fit(own)
        .cluster_centers_
        for own in (np.unique(features[labels == label], axis=0) for label in np.unique(labels))
    ]
    return np.vstack(centres).round()


def _fit_margins(
    machine: Machine,
    glyphs: Pixels,
    labels: Ints,
    penalty: float,
    start: Floats,
    rounds: int,
    *,
    free_bias: bool = True,
) -> tuple[Floats, Floats]:
    """Minimise the SVM's objective, with squared hinges, for what to add to the margins `start`."""
    design = machine.kernel(machine.features(glyphs))
    gram = machine.kernel(machine.vectors.astype(np.float32)).astype(float)
    mean = design.mean(0) * free_bias
    design -= mean
    # In coordinates that whiten the problem, L-BFGS needs tens of steps and not thousands.
    sample = design[:20_000].astype(float)
    curvature = sample.T @ sample * (0.1 * penalty * len(design) / len(sample)) + gram
    whiten = np.linalg.inv(np.linalg.cholesky(curvature + 1e-4 * np.eye(len(gram)))).T
    bias_unit = free_bias * (0.1 * penalty * len(design)) ** -0.5
    signs = np.where(labels[:, None] == np.arange(start.shape[1]), 1, -1).astype(np.float32)

    def unpack(flat: Floats) -> tuple[Floats, Floats]:
        values = flat.reshape(-1, start.shape[1])
        return whiten @ values[1:], values[0] * bias_unit

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights, bias = unpack(flat)
        margins = design @ weights.astype(np.float32) + (start + bias).astype(np.float32)
        pull = np.maximum(0, 1 - signs * margins) * signs
        norm = gram @ weights
        loss = 0.5 * (weights * norm).sum() + penalty * (pull * pull).sum(dtype=float)
        slope = whiten.T @ (norm - 2 * penalty * (design.T @ pull))
        return loss, np.vstack([-2 * penalty * bias_unit * pull.sum(0, dtype=float), slope]).ravel()

    zero = np.zeros((len(gram) + 1) * start.shape[1])
    best = minimize(objective, zero, jac=True, method="L-BFGS-B", options={"maxiter": rounds})
    weights, bias = unpack(best.x)
    return weights.astype(np.float32), bias - mean @ weights


def learn_machine(glyphs: Pixels, labels: Ints, name: str, seed: int, rounds: int = 60) -> Machine:
    random = np.random.default_rng(seed)
    aside = np.arange(len(labels)) % 1000 >= 960  # in runs, to keep a plate's glyphs together
    chosen = np.flatnonzero(~aside)[_evened(labels[~aside], MAX_GLYPHS, random)]
    sample = chosen[_evened(labels[chosen], LIBSVM_GLYPHS, random)]
    transform = learn_features(glyphs[sample], labels[sample])
    features = transform.of(glyphs[sample])
    svc = cross_validated(features, labels[sample]).fit(features, labels[sample])
    vectors = _clustered(
        svc.support_vectors_ * STEP, labels[sample][svc.support_], SUPPORT_VECTORS[name]
    )
    log.info(
        "%s: %d glyphs, basis of %d nodes, C=%g, gamma=%.4f, %d support vectors reduced to %d",
        *(
            name,
            len(chosen),
            len(transform.basis),
            svc.C,
            svc.gamma,
            len(svc.support_),
            len(vectors),
        ),
    )
    unset = np.zeros(0)
    machine = Machine(
        transform.projection,
        transform.offset,
        vectors.astype(np.int16),
        np.array(svc.gamma),
        *[unset] * 3,
    )
    start = np.full((1, len(CLASSES[name])), -1.0)
    weights, bias = _fit_margins(machine, glyphs[chosen], labels[chosen], svc.C, start, rounds)
    machine = replace(machine, coefficients=weights, intercepts=bias - 1)
    held = aside if aside.any() else ~aside
    margins = machine.margins(glyphs[held])
    truth = labels[held]

    def surprise(sharpness: float) -> float:
        return float(-log_softmax(margins * sharpness, 1)[np.arange(len(truth)), truth].mean())

    return replace(machine, sharpness=np.array(minimize_scalar(surprise, bounds=(1, 6)).x))


def learn_machines(database: GlyphDatabase, seed: int, rounds: int = 60) -> Machines:
    return Machines(
        (name, learn_machine(*examples(database, name), name, seed, rounds)) for name in CLASSES
    )


def adapt_machine(machine: Machine, glyphs: Pixels, labels: Ints, seed: int) -> Machine:
    """Add support vectors for a site's glyphs that the machine has wrong, or barely right."""
    chosen = _evened(labels, LIBSVM_GLYPHS, np.random.default_rng(seed))
    glyphs, labels = glyphs[chosen], labels[chosen]
    margins = machine.margins(glyphs)
    weak = margins[np.arange(len(labels)), labels] < 0.7
    if not weak.any():
        return machine
    vectors = _clustered(machine.features(glyphs[weak]), labels[weak], SITE_VECTORS).astype(
        np.int16
    )
    added = replace(machine, vectors=vectors)
    # With no new bias, classes that the site never shows keep their margins.
    weights, _ = _fit_margins(added, glyphs, labels, 1, margins, 40, free_bias=False)
    return replace(
        machine,
        vectors=np.vstack([machine.vectors, vectors]),
        coefficients=np.vstack([machine.coefficients, weights]),
    )
