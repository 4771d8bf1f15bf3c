"""The sentences with which a report opens, as far as they are the same for classes and numbers."""

from typing import Any

GRADES = ((0.6, "very good"), (0.25, "good"), (0.03, "useful"))  # by the share of the baseline's loss that is gone
LUCK = 8  # nats, over all rows together. With random labels, the choices made on the votes gained up to this much.
CHANGING = "If new rows will have later dates, train again often. If not, go by the figures for that period."


def opening(gain: float, nats: float) -> str:
    """`nats` is the baseline's whole loss."""
    gain = gain if gain * nats > min(LUCK, nats / 2) else 0
    grade = next((name for least, name in GRADES if gain >= least), "little or no better than guessing")
    return f"This model is {grade}."


def whose(facts: dict[str, Any]) -> str:
    if facts["later"]:
        return f"On rows after {facts['period'][1]}"
    return (
        "On new rows like those of training"
        if facts["measured_on"] == "out-of-bag"
        else f"On the {facts['rows']:,} rows given"
    )


def common_cautions(facts: dict[str, Any]) -> list[str]:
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
    return found
