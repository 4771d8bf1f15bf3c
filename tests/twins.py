"""Slow float64 versions of the kernels, written from the papers and the docs alone."""

import numpy as np

from lazybag.training import minibatch, priors


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def errors(outputs, true, objective, margin, tolerance, rivals="all"):
    """`true` marks the outputs that stand for the row's class."""
    if not objective.startswith("cb"):
        plain = true - outputs
        if objective == "softmax":
            return plain * (1 - outputs[true][0] >= tolerance)
        return np.where(np.abs(plain) < tolerance, 0, plain)
    if len(outputs) == 1:
        return np.maximum(0.5 + margin / 2 - outputs, 0) if true[0] else np.minimum(0.5 - margin / 2 - outputs, 0)
    mine, rival, result = outputs[true].max(), outputs[~true].max(), np.zeros(len(outputs))
    lowered = np.flatnonzero(~true) if rivals == "all" else [np.where(true, -1, outputs).argmax()]
    for k, output in enumerate(outputs):
        if true[k] and rival + margin >= mine:
            result[k] = min(rival + margin, 1) - output
        elif k in lowered and output >= mine - margin:
            result[k] = max(mine - margin, 0) - output
    return result


def online_training(X, y, coefs, intercepts, net, margins, blends):
    """The weights after an epoch for each of `margins`, and how many rows each updated."""
    weights = [array.astype(float) for array in (*coefs, *intercepts)]
    velocities, updated = [np.zeros_like(array) for array in weights], []
    n_hidden, n_outputs = coefs[1].shape
    net_of_unit, net_of_output = np.arange(n_hidden) // net.width, np.arange(n_outputs) // net.nodes_per_class
    classes = np.array([1]) if net.topology == "single" else net_of_output
    net_of_output = net_of_output * (net.topology == "per-class")
    for margin, blend in zip(margins, blends, strict=True):
        updated.append(0)
        for x, label, own in zip(X, y, np.broadcast_to(margin, len(y)), strict=True):
            hidden = sigmoid(x @ weights[0] + weights[2])
            outputs = sigmoid(hidden @ weights[1] + weights[3])
            error = (1 - blend) * errors(outputs, classes == label, net.objective, own, net.tolerance, net.rivals)
            error += blend * errors(outputs, classes == label, "sse", 0, net.tolerance)
            updated[-1] += error.any()
            delta = error * outputs * (1 - outputs) if net.objective.endswith("sse") else error
            back = weights[1] @ delta * hidden * (1 - hidden)
            units, nodes = (np.isin(nets, net_of_output[error != 0]) for nets in (net_of_unit, net_of_output))
            links = units[:, None] & (net_of_unit[:, None] == net_of_output)
            slopes = np.outer(x, back), np.outer(hidden, delta), back, delta
            for array, velocity, slope, moves in zip(
                weights, velocities, slopes, (units, links, units, nodes), strict=True
            ):
                velocity[...] = np.where(moves, net.momentum * velocity + net.learning_rate * slope, velocity)
                array += velocity * moves
    return weights, updated


def terms(basis, features):
    columns = []
    for values, levels, knots in zip(features.T.astype(float), basis.levels, basis.knots, strict=True):
        knots = knots[np.isfinite(knots)]
        columns += [values == level for level in range(levels)] if levels else [values]
        columns += [np.interp(values, knots, peak) for peak in np.eye(len(knots))]
    return np.array(columns, dtype=float).T


def feeds(basis):
    """bool (terms, rank, inputs): which input each weight of the curves adds to."""
    sizes = [levels or 1 + np.isfinite(knots).sum() for levels, knots in zip(basis.levels, basis.knots, strict=True)]
    inputs = [(feature, curve) for feature, size in enumerate(sizes) for curve in range(min(size, basis.rank))]
    features = np.repeat(np.arange(len(sizes)), sizes)
    return np.array(
        [[[(feature, curve) == one for one in inputs] for curve in range(basis.rank)] for feature in features]
    )


def stack_scores(stack, features, squash):
    """(members, rows, outputs)."""
    inputs = [terms(stack.basis, features)] * stack.n_members
    if stack.curves is not None:
        inputs = inputs[0] @ np.einsum("mfr,fri->mfi", stack.curves.astype(float), feeds(stack.basis))
    return np.array([scores(stack.layers, member, own, squash) for member, own in enumerate(inputs)])


def scores(layers, member, inputs, squash):
    for at, (coefs, intercepts) in enumerate(layers):
        inputs = (squash(inputs) if at else inputs) @ coefs[member].astype(float) + intercepts[member]
    return inputs


def relu(x):
    return np.maximum(x, 0)


def precisions(basis, features):
    """Of the prior on each input's weights."""
    found = []
    for values, levels, n_inputs in zip(features.T.astype(float), basis.levels, basis.layout[:, -1], strict=True):
        if levels:
            found += [0] * n_inputs
        else:
            found += [max(*np.abs(values), 1) ** 2 * (priors.COMMON + np.mean(values == 0) ** priors.LOOK)] * n_inputs
    return np.array(found)


class BatchTraining:
    """One member of the default recipe. `arrays` are each layer's weights and biases, and then any curves."""

    def __init__(self, kind, basis, arrays, data):
        self.kind, self.data, self.history, self.moments = kind, data, [], {}
        self.layers = [arrays[2 * at : 2 * at + 2] for at in range(kind.depth + 1)]
        self.input_pace = min(1, minibatch.FEW_FEATURES / len(basis.levels)) ** 0.75
        # The optimiser's own parameters are the rises from knot to knot, outwards from the median.
        self.sums, self.pace = np.eye(basis.n_terms), np.full((basis.n_terms, 1), minibatch.CURVE_PACE)
        for knots, (first, _, n_knots, *_) in zip(basis.knots, basis.layout, strict=True):
            knots, own = knots[:n_knots], slice(first + 1, first + 1 + n_knots)
            self.sums[own, own] = (knots[:, None] * knots > 0) & (np.abs(knots) <= np.abs(knots[:, None]))
            self.pace[own] *= min(1, minibatch.FULL_PACE / max(n_knots, 1)) ** 0.5
        self.terms, self.feeds = terms(basis, data.features) @ self.sums, feeds(basis)
        self.precisions = precisions(basis, data.features)[:, None]
        self.curves = arrays[-1] if basis.rank else None  # at first no knot has a height, so these are rises too

    def step(self, rows, kept, part=None):
        """`kept` is bool (layers, rows, width), or has no layers. Return how many of the rows erred."""
        kind, curves, step = self.kind, self.curves, len(self.history) + 1
        values = [
            self.terms[rows] if curves is None else self.terms[rows] @ np.einsum("tr,tri->ti", curves, self.feeds)
        ]
        for at, (coefs, intercepts) in enumerate(self.layers[:-1]):
            values.append(relu(values[-1] @ coefs + intercepts) * (kept[at] / (1 - kind.dropout) if len(kept) else 1))
        delta = self._deltas(values[-1] @ self.layers[-1][0] + self.layers[-1][1], rows)
        self.erred, part = delta.any(axis=1), part or len(rows) / len(self.terms)
        for at in reversed(range(len(self.layers))):
            (coefs, intercepts), back = self.layers[at], delta @ self.layers[at][0].T
            prior = 0 if at else part * kind.prior * self.precisions
            self._adamw(coefs, values[at].T @ delta - prior * coefs, 1 if at else self.input_pace)
            self._adamw(intercepts, delta.sum(axis=0), 1)
            delta = back * (values[at] > 0) / (1 - kind.dropout)
        pull = kind.rate * self.input_pace * min(1, kind.strict_steps / (step * self.input_pace)) ** 0.5
        first = self.layers[0][0]
        first *= np.maximum(0, 1 - pull * kind.lasso / np.linalg.norm(first, axis=1, keepdims=True).clip(1e-30))
        if curves is not None:
            slope = np.einsum("ti,tri->tr", self.terms[rows].T @ back, self.feeds)
            self._adamw(curves, slope - part * kind.curve_prior * curves, self.pace * self.input_pace)
            curves[...] = np.sign(curves) * np.maximum(np.abs(curves) - pull * self.pace * kind.curve_lasso, 0)
        arrays = [array.copy() for layer in self.layers for array in layer]
        self.history.append(arrays if curves is None else [*arrays, self.sums @ curves])
        return self.erred.sum()

    def average(self):
        """Step t counts as t (t + 1) ... (t + MEMORY - 1)."""
        counts = [np.prod(np.arange(minibatch.MEMORY) + step) for step in range(1, len(self.history) + 1)]
        return [np.average(arrays, axis=0, weights=counts) for arrays in zip(*self.history, strict=True)]

    def _deltas(self, scores, rows):
        kind, name = self.kind, self.kind.objective.label
        outputs = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True) if name == "softmax" else sigmoid(scores)
        if len(self.data.targets):
            return self.data.targets[rows] - outputs
        pairs = zip(outputs, np.eye(scores.shape[1], dtype=bool)[self.data.labels[rows]], strict=True)
        error = np.array([errors(*pair, name, kind.margin, kind.tolerance, kind.rivals) for pair in pairs])
        return error * outputs * (1 - outputs) if name.endswith("sse") else error

    def _adamw(self, weights, slope, pace):
        step = len(self.history) + 1
        mean, square = self.moments.setdefault(id(weights), np.zeros((2, *weights.shape)))
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope**2 - square) + 1e-14
        weights *= 1 - self.kind.rate * self.kind.decay
        weights += self.kind.rate * pace * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))
