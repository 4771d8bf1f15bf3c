import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import customers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from lazybag import load
from lazybag.export.model_file import FORMAT_VERSION, checksum, load_model, save_model

SAVED = Path(__file__).parent / "models"
NEWEST = SAVED / f"v{FORMAT_VERSION}-default.lazybag"
fuzz = settings(max_examples=250, deadline=None, derandomize=True)
X = customers(20)[0]


def parts():
    with safe_open(NEWEST, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_version_still_opens(version, recipe, tmp_path):
    bag, expected = load(SAVED / f"v{version}-{recipe}.lazybag"), json.loads((SAVED / f"v{version}.json").read_text())
    bag.save(tmp_path / "again")
    for copy in (bag, load(tmp_path / "again")):
        found = copy.predict_proba(np.array(expected["rows"], dtype=object))
        np.testing.assert_allclose(found, expected[recipe], atol=1e-5)
        assert copy.report().facts["training_rows"] == 400


def test_one_model_always_gives_the_same_bytes(tmp_path):
    for at in range(5):
        load(NEWEST).save(tmp_path / str(at))
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_the_columns_may_outgrow_the_header_of_safetensors(tmp_path):
    model, name = load(NEWEST)._fit.model, "n" * 101_000_000
    columns = (replace(model.encoder.columns[0], name=name), *model.encoder.columns[1:])
    save_model(replace(model, encoder=replace(model.encoder, columns=columns)), tmp_path / "model")
    assert load_model(tmp_path / "model").encoder.columns[0].name == name


def test_a_pickle_names_no_inner_module_and_takes_later_settings(fitted):
    pipeline = make_pipeline(FunctionTransformer(), fitted)
    content = pickle.dumps(pipeline)
    assert b"lazybag." not in content
    copy = pickle.loads(content)
    assert np.array_equal(copy.predict_proba(X), fitted.predict_proba(X))
    assert np.array_equal(copy[-1].oob_decision_function_, fitted.oob_decision_function_)
    older = type(fitted).__new__(type(fitted))
    older.__setstate__({name: value for name, value in fitted.__getstate__().items() if name != "rivals"})
    assert older.get_params() == fitted.get_params()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "pt"}, "not a lazybag model"),
        ({"format_version": str(FORMAT_VERSION + 1)}, "newer.*Upgrade"),
        ({"checksum": ""}, "checksum"),
    ],
)
def test_foreign_newer_and_damaged(change, message, tmp_path):
    tensors, metadata = parts()
    save_file(tensors, tmp_path / "model", metadata | change)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "model")


def test_curves_that_are_not_zero_at_zero_are_refused(tmp_path):
    tensors, metadata = parts()
    tensors = {name: array + ("curves" in name) for name, array in tensors.items()}
    save_file(tensors, tmp_path / "model", metadata | {"checksum": checksum(metadata["model"], tensors)})
    with pytest.raises(ValueError, match="curves are not valid"):
        load(tmp_path / "model")


@fuzz
@given(st.floats(0, 0.9999), st.integers(0, 7), st.booleans())
def test_a_flipped_bit_or_a_cut_is_always_caught(tmp_path_factory, where, bit, cut):
    content, path = bytearray(NEWEST.read_bytes()), tmp_path_factory.getbasetemp() / "flipped"
    at = int(where * len(content))
    content[at] ^= 1 << bit
    path.write_bytes(content[:at] if cut else content)
    with pytest.raises(ValueError, match="flipped"):
        load(path)


@fuzz
@given(st.data())
def test_a_file_with_a_right_checksum_and_wrong_contents_is_refused_or_safe(tmp_path_factory, data):
    tensors, metadata = parts()
    node = described = json.loads(metadata["model"]) | {"encoder": json.loads(tensors.pop("encoder").tobytes())}
    if data.draw(st.booleans()):
        name = data.draw(st.sampled_from(sorted(tensors)))
        spoil = data.draw(
            st.sampled_from(
                [lambda a: a[1:], lambda a: a[..., :-1], lambda a: a[None], np.flip, np.isnan, lambda a: a + np.nan]
            )
        )
        tensors[name] = np.ascontiguousarray(spoil(tensors[name]))
    else:
        while True:
            key = data.draw(st.sampled_from(sorted(node) if isinstance(node, dict) else range(len(node))))
            if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4))):
                break
            node = node[key]
        node[key] = data.draw(st.sampled_from([None, -1, 0, 1, 10**12, 10**400, 0.5, "x", [], {}, float("nan")]))
    tensors["encoder"] = np.frombuffer(json.dumps(described.pop("encoder")).encode(), np.uint8)
    text, path = json.dumps(described), tmp_path_factory.getbasetemp() / "crafted"
    save_file(tensors, path, metadata | {"model": text, "checksum": checksum(text, tensors)})
    try:
        proba = load(path).predict_proba(X)
    except ValueError as error:
        assert "damaged" in str(error) or "lacks the column" in str(error)
    else:
        assert proba.sum(axis=1) == pytest.approx(1)
