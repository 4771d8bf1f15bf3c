"""The model file: safetensors, with JSON metadata and a checksum. docs/model-file.md describes it."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lazybag import __version__
from lazybag.encoding.basis import Basis
from lazybag.encoding.storage import describe_encoder, rebuild_encoder
from lazybag.export.model_checks import check_model
from lazybag.model.bag import Bag, Layer, Model, Stack
from lazybag.utils.atomic import replacing
from lazybag.utils.limits import MAX_FILE_BYTES, check_limit

FORMAT = "lazybag"
FORMAT_VERSION = 2


class ModelFileError(ValueError):
    """A file that is not a whole model that this release can open."""


def save_model(model: Model, path: str | Path) -> None:
    tensors = {"offset": model.bag.offset}
    for at, stack in enumerate(model.bag.stacks):
        tensors[f"team{at}.knots"] = stack.basis.knots
        if stack.curves is not None:
            tensors[f"team{at}.curves"] = stack.curves
        for depth, layer in enumerate(stack.layers):
            tensors |= {f"team{at}.{name}{depth}": array for name, array in layer._asdict().items()}
    tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    kind = model.classes.dtype
    described = {
        "written_by": __version__,
        "classes": [label.item() if isinstance(label, np.generic) else label for label in model.classes.tolist()],
        "classes_dtype": "str" if kind.kind == "U" else kind.name,
        **describe_encoder(model.encoder),
        "recipe": model.bag.recipe,
        "recalibrated": model.bag.recalibrated,
        "teams": [{"weight": stack.weight, "layers": len(stack.layers)} for stack in model.bag.stacks],
        "settings": model.settings,
        "summary": model.summary,
    }
    text = json.dumps(described, separators=(",", ":"), allow_nan=False)
    metadata = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "model": text}
    with replacing(path) as file:
        file.write(save(tensors, metadata | {"checksum": checksum(text, tensors)}))


def checksum(text: str, tensors: dict[str, np.ndarray]) -> str:
    digest = sha256(text.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def load_model(path: str | Path) -> Model:
    name = repr(str(path))
    if not Path(path).is_file():
        raise ModelFileError(f"There is no model file {name}.")
    check_limit(f"bytes in {name}", Path(path).stat().st_size, MAX_FILE_BYTES, "It is not a lazybag model.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ModelFileError(f"{name} is not a lazybag model: another program wrote it.")
            if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{name} has format version {version}, newer than this lazybag's {FORMAT_VERSION}. Upgrade lazybag."
                )
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        if version < 1 or checksum(metadata["model"], tensors) != metadata["checksum"]:
            raise ValueError("its checksum does not match")
        model = _assemble(json.loads(metadata["model"]), tensors)
        check_model(model)
    except ModelFileError:
        raise
    except SafetensorError:
        raise ModelFileError(f"{name} is truncated, damaged or not a lazybag model. Copy or fit it again.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{name} is damaged ({error}). Copy or fit it again.") from None
    return model


def _assemble(described: dict[str, Any], tensors: dict[str, np.ndarray]) -> Model:
    encoder, stacks = rebuild_encoder(described), []
    for at, stack in enumerate(described["teams"]):
        layers = tuple(
            Layer(*(tensors[f"team{at}.{name}{depth}"] for name in Layer._fields)) for depth in range(stack["layers"])
        )
        curves = tensors.get(f"team{at}.curves")
        basis = Basis(encoder.levels, tensors[f"team{at}.knots"], 0 if curves is None else curves.shape[-1])
        stacks.append(Stack(basis, layers, float(stack["weight"]), curves))
    if described["classes_dtype"] not in {"str", "object", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}:
        raise ValueError("its labels are of an unknown type")
    classes = np.array(described["classes"], dtype=described["classes_dtype"])
    bag = Bag(described["recipe"], tuple(stacks), tensors["offset"], described.get("recalibrated", False))
    return Model(encoder, classes, bag, described["settings"], described["summary"])
