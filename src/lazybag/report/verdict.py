"""The few sentences with which a report opens. They are made from its facts alone."""

from typing import Any

from lazybag.utils.checks import some

FEW_ROWS = 30  # of a class
GRADES = ((0.6, "very good"), (0.25, "good"), (0.03, "useful"))  # by the share of the baseline's loss that is gone


def verdict(facts: dict[str, Any]) -> list[str]:
    """Whether the model is useful, and how good on which rows."""
    shown = facts["later"] or facts
    gain = 1 - shown["log_loss"] / shown["baseline_log_loss"] if shown["baseline_log_loss"] > 1e-9 else None
    grade = next((name for least, name in GRADES if (gain or 0) >= least), None)
    opening = f"This model is {grade}." if grade else "This model is little or no better than guessing."
    if gain is None:
        opening = "All these rows are of one class, so they say little of the model."
    elif not grade and (shown["roc_auc"] or 0) > 0.65:
        opening = "This model puts rows in a useful order, but its probabilities are off for these rows."
    sentences = [
        opening,
        f"{_whose(facts)}, it is right {shown['accuracy']:.1%} of the time, against {shown['baseline_accuracy']:.1%} "
        f"for always answering “{shown['commonest_class']}”.",
    ]
    if points := shown["ranking"]:
        point = min(points, key=lambda point: abs(point["flagged"] - min(max(2 * points[-1]["precision"], 0.1), 0.5)))
        sentences.append(
            f"The {point['flagged']:.0%} of rows that it rates likeliest to be “{facts['positive']}” hold "
            f"{point['recall']:.0%} of all that are."
        )
    if shown["cost"] is not None:
        sentences.append(
            f"Its mistakes cost {shown['cost']:,.4g} a row, "
            f"against {shown['baseline_cost']:,.4g} for the best constant answer."
        )
    return sentences


def _whose(facts: dict[str, Any]) -> str:
    if facts["later"]:
        return f"On rows after {facts['period'][1]}"
    return (
        "On new rows like those of training"
        if facts["measured_on"] == "out-of-bag"
        else f"On the {facts['rows']:,} rows given"
    )


def cautions(facts: dict[str, Any]) -> list[str]:
    """What to beware of."""
    found = [
        f"Column “{name}” alone predicts the label almost perfectly. If it would not be known when a prediction is "
        "needed, leave it out and train again."
        for name in facts["giveaways"][:5]
    ]
    found += [
        f"Column “{column['name']}” no longer looks as it did in training: {column['alarm']}. The answers depend on it."
        for column in facts.get("shifts", ())
        if column["alarm"]
    ]
    if facts["flattered"]:
        found.append("These are the rows that the model was trained on, so the figures flatter it.")
    if facts["later"] and facts["later"]["log_loss"] > 1.15 * facts["log_loss"]:
        found.append(
            f"It does better within the training period, where it is right {facts['accuracy']:.1%} of the time. "
            "Things change over time here, so train again often."
        )
    own = next((own for own in facts["classes"] if own["label"] == facts["positive"]), None)
    if own and own["rows"] and own["recall"] < 0.3 and facts["cost"] is None:
        found.append(
            f"It answers “{own['label']}” for only {own['recall']:.0%} of the rows that are, because that is seldom "
            "the likelier class. To catch more, choose a threshold below, or say what a miss costs."
        )
    if few := [f"“{own['label']}”" for own in facts["classes"] if 0 < own["rows"] < FEW_ROWS and not facts["weighted"]]:
        found.append(f"There are under {FEW_ROWS} rows of {some(few, 5)}, so the figures for them are rough.")
    return found
