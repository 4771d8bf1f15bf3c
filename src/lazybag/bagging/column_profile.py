"""Making a model's profile from its training rows."""

import numpy as np

from lazybag.encoding.basis import N_INPUTS
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.predictor import Predictor
from lazybag.inference.reference import dense_inputs
from lazybag.model.bag import Model
from lazybag.model.profile import QUANTILES, Profile, column_slices, is_filled, level_score, profiled, unscaled

ROWS = 5_000
PROBES = 96  # rows on which each column is shuffled
BACKGROUND = 64  # rows
MOST_PROBED = 24  # columns
SLIGHT = 0.12  # of the largest effect
NO_EFFECT = 0.005


def make_profile(model: Model, features: np.ndarray, periods: np.ndarray | None) -> Profile:
    """With `periods`, it also holds how far the columns move by themselves as time goes on."""
    encoder, sample, places = model.encoder, sample_rows(len(features), ROWS), profiled(model.encoder)
    features, periods = features[sample], None if periods is None else periods[sample]
    (gaps, novelty, drift), quantiles = np.zeros((3, len(places))), np.zeros((len(places), len(QUANTILES)))
    shares = [np.empty(0)]
    for entry, at in enumerate(places):
        feature, values = encoder.features[at], features[:, at]
        if feature.levels:
            codes = values.astype(int) + 1
            counts = np.bincount(codes, minlength=feature.levels + 1)
            shares.append(counts[1:] / len(codes))
            novelty[entry] = np.mean((codes == 0) | (counts[codes] <= 2))  # had the row been left out, it would be rare
            if (score := level_score(encoder, at)) is not None:
                gaps[entry] = np.mean(
                    np.abs(unscaled(encoder.features[score], encoder.scaling, features[:, score])) < 1e-6
                )
            if periods is not None:
                last = periods == periods.max()
                fresh = np.mean(~np.isin(codes[last], codes[~last]))
                novelty[entry] = min(novelty[entry] + periods.max() * fresh, 1)  # as far ahead as training looks back
            continue
        filled = is_filled(encoder, features, at)
        gaps[entry] = 1 - filled.mean()
        ordered = np.sort(values[filled] if filled.any() else values)
        quantiles[entry] = unscaled(
            feature, encoder.scaling, ordered[(QUANTILES * (len(ordered) - 1)).round().astype(int)]
        )
        novelty[entry] = 2 / (len(ordered) + 1)
        if periods is not None and filled.any():
            medians = [np.median(values[filled & (periods == period)]) for period in np.unique(periods[filled])]
            drift[entry] = np.ptp(unscaled(feature, encoder.scaling, np.array(medians)))
    effects = np.max([_effects(model.alone(bag), features, places) for bag in model.bags], axis=0)
    background = _background(model, features)
    return Profile(gaps, quantiles, np.concatenate(shares), novelty, drift, effects, background)


def _background(model: Model, features: np.ndarray) -> np.ndarray:
    """Each column is sampled evenly through its order, and shuffled by itself, so no row of training is kept."""
    rng, background = np.random.default_rng(0), np.empty((BACKGROUND, features.shape[1]), np.float32)
    ranks = ((np.arange(BACKGROUND) + 0.5) * len(features) / BACKGROUND).astype(int)
    for own in column_slices(model.encoder).values():
        background[:, own] = features[np.argsort(features[:, own.start])[rng.permutation(ranks)], own]
    return background


def _effects(model: Model, features: np.ndarray, places: list[int]) -> np.ndarray:
    """How far the answers move when a column is shuffled. Only the columns with the largest weights are tried."""
    rng, effects = np.random.default_rng(0), np.zeros(len(places))
    if not places:
        return effects
    probes, donors = features[rng.integers(len(features), size=(2, PROBES))]
    columns = np.array([feature.column for feature in model.encoder.features])
    tried = np.arange(len(places))
    if len(places) > MOST_PROBED:
        tried = np.argsort(-np.bincount(columns, _weight_sizes(model, probes))[columns[places]])[:MOST_PROBED]
    predictor = Predictor(model)
    usual = predictor.from_features(probes, 1)
    for entry in tried:
        shuffled = probes.copy()
        np.copyto(shuffled, donors, where=columns == columns[places[entry]])
        effects[entry] = np.sqrt(model.decision.distance(predictor.from_features(shuffled, 1), usual))
    return np.where(effects > max(SLIGHT * effects.max(), NO_EFFECT), effects / max(effects.max(), NO_EFFECT), 0)


def _weight_sizes(model: Model, probes: np.ndarray) -> np.ndarray:
    """For each feature, roughly how much it moves the first layers."""
    sizes = np.zeros(probes.shape[1])
    for stack in model.bag.stacks:
        norms = np.linalg.norm(stack.layers[0].coefs.astype(np.float32), axis=2)
        spreads = (dense_inputs(stack, probes).std(axis=1) * norms).mean(axis=0)
        sizes += stack.weight * np.bincount(np.repeat(np.arange(len(sizes)), stack.basis.layout[:, N_INPUTS]), spreads)
    return sizes
