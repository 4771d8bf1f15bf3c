"""The figures that Rimer and Martinez publish."""

# Table 1: hidden units for SSE, CE and CB1.
WIDTHS = {
    "ann": (30, 30, 30),
    "bcw": (15, 25, 10),
    "ionosphere": (7, 9, 9),
    "iris": (1, 1, 1),
    "musk2": (5, 5, 5),
    "pima": (8, 8, 16),
    "sonar": (15, 5, 15),
    "wine": (16, 8, 16),
}
# Table 2: training accuracy, training MSE, test accuracy and test MSE.
TABLE_2 = {
    ("sse", "per-class"): (99.28, 0.0047, 97.86, 0.0092),
    ("sse", "shared"): (98.40, 0.0225, 98.38, 0.0335),
    ("ce", "per-class"): (99.37, 0.0094, 98.10, 0.0110),
    ("ce", "shared"): (98.62, 0.0153, 98.58, 0.0300),
    ("cb-ce", "per-class"): (99.61, 0.1830, 99.11, 0.2410),
    ("cb-ce", "shared"): (99.15, 0.1594, 98.96, 0.1800),
}
METHODS = ("bayes", "sse", "ce", "cb-sse", "cb-ce")
TABLE_3 = {
    "ann": (99.7, 98.25, 98.33, 97.62, 98.76),
    "bcw": (93.6, 96.96, 97.06, 97.22, 97.36),
    "ionosphere": (85.5, 89.00, 90.80, 90.60, 90.88),
    "iris": (94.7, 93.83, 94.37, 95.47, 95.37),
    "musk2": (97.1, 99.06, 98.56, 99.15, 99.27),
    "pima": (72.2, 76.26, 76.11, 76.69, 76.82),
    "sonar": (73.1, 76.06, 78.87, 80.77, 81.92),
    "wine": (94.4, 96.29, 96.74, 98.31, 97.19),
    "mean": (88.79, 90.69, 91.35, 91.97, 92.20),
}
TABLE_4 = {
    0.0: 95.17,
    0.01: 97.22,
    0.05: 97.22,
    0.1: 97.22,
    0.2: 96.78,
    0.3: 96.93,
    0.4: 96.78,
    0.5: 95.90,
    0.6: 95.61,
    0.7: 95.90,
    0.8: 95.75,
    0.9: 95.75,
}
# Table 5: the mean size of hidden biases, output biases, hidden weights and output weights.
TABLE_5 = {
    "initial": (0.16, 0.15, 0.15, 0.15),
    "sse": (2.21, 4.66, 1.27, 6.25),
    "ce": (2.56, 4.95, 1.43, 4.16),
    "cb-ce": (0.56, 0.02, 0.31, 0.74),
}
