"""Slow float64 versions of the kernels, written from the papers and the docs alone."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def errors(outputs, true, objective, margin, tolerance):
    """`true` marks the outputs that stand for the row's class."""
    if not objective.startswith("cb"):
        plain = true - outputs
        if objective == "softmax":
            return plain * (1 - outputs[true][0] >= tolerance)
        return np.where(np.abs(plain) < tolerance, 0, plain)
    if len(outputs) == 1:
        return np.maximum(0.5 + margin / 2 - outputs, 0) if true[0] else np.minimum(0.5 - margin / 2 - outputs, 0)
    mine, rival, result = outputs[true].max(), outputs[~true].max(), np.zeros(len(outputs))
    for k, output in enumerate(outputs):
        if true[k] and rival + margin >= mine:
            result[k] = min(rival + margin, 1) - output
        elif not true[k] and output >= mine - margin:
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
            error = (1 - blend) * errors(outputs, classes == label, net.objective, own, net.tolerance)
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
