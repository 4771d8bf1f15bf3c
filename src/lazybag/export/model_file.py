"""The model file: safetensors, with JSON metadata and a checksum. docs/model-file.md describes it."""

import json
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from lazybag import __version__
from lazybag.encoding.basis import Basis
from lazybag.encoding.storage import describe_encoder, rebuild_encoder
from lazybag.export.model_checks import check_model
from lazybag.model.amounts import Amount
from lazybag.model.bag import Bag, Later, Layer, LeftOut, Model, Noise, Period, Stack
from lazybag.model.choice import Choice, usual_choice
from lazybag.model.heads import HEADS, CalibratedVote, Softmax, Vote
from lazybag.model.profile import Profile
from lazybag.model.summary import Summary
from lazybag.utils.atomic import replacing
from lazybag.utils.limits import MAX_FILE_BYTES, check_limit
from lazybag.utils.records import as_plain, from_plain

FORMAT = "lazybag"
FORMAT_VERSION = 3
ARRAYS: dict[str, Any] = {"profile": Profile, "left_out": LeftOut}  # the parts of a model that are only arrays
Tensors = dict[str, np.ndarray]


class ModelFileError(ValueError):
    """A file that is not a whole model that this release can open."""


def save_model(model: Model, path: str | Path) -> None:
    with replacing(path) as file:
        file.write(to_bytes(model))


def to_bytes(model: Model) -> bytes:
    kind, tensors = model.classes.dtype, Tensors()
    # A tensor, because safetensors caps the metadata at 100 MB and categories can fill more.
    tensors["encoder"] = np.frombuffer(_json(describe_encoder(model.encoder, tensors)).encode(), np.uint8)
    described = {
        "written_by": __version__,
        "classes": [label.item() if isinstance(label, np.generic) else label for label in model.classes.tolist()],
        "classes_dtype": "str" if kind.kind == "U" else kind.name,
        **_describe_bag(model.bag, "", tensors),
        "decision": as_plain(model.decision),
        "settings": model.settings,
        "summary": as_plain(model.summary),
    }
    if (later := model.later) is not None:
        described["later"] = {"periods": as_plain(later.periods), "bag": _describe_bag(later.bag, "later.", tensors)}
    if (noise := model.noise) is not None:
        described["noise"] = {"floor": noise.floor, "bag": _describe_bag(noise.bag, "noise.", tensors)}
        tensors["noise.factors"] = noise.factors
    for name in ARRAYS:
        if (part := getattr(model, name)) is not None:
            tensors |= {f"{name}.{field}": array for field, array in part._asdict().items() if array is not None}
    text, tensors = _json(described), {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    metadata = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "model": text}
    header, data = _split(save(tensors))
    # The library would write the metadata in a random order, and one model must always give the same bytes.
    head = _json({"__metadata__": metadata | {"checksum": checksum(text, tensors)}} | header).encode()
    head += b" " * (-len(head) % 8)
    return b"".join([len(head).to_bytes(8, "little"), head, data])


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, check_circular=False)


def _split(content: bytes) -> tuple[dict[str, Any], memoryview]:
    """A safetensors file is the length of its JSON header, the header, and the tensors' data."""
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), memoryview(content)[end:]


def _describe_bag(bag: Bag, prefix: str, tensors: Tensors) -> dict[str, Any]:
    """Its arrays are added to `tensors`."""
    tensors[f"{prefix}offset"] = bag.head.offset
    if bag.bounds is not None:
        tensors[f"{prefix}bounds"] = bag.bounds
    for at, stack in enumerate(bag.stacks):
        own = {"knots": stack.basis.knots} | ({} if stack.curves is None else {"curves": stack.curves})
        for depth, layer in enumerate(stack.layers):
            own |= {f"{name}{depth}": array for name, array in layer._asdict().items()}
        tensors |= {f"{prefix}team{at}.{name}": array for name, array in own.items()}
    stacks = [{"weight": stack.weight, "layers": len(stack.layers)} for stack in bag.stacks]
    return {"recipe": bag.recipe, "head": bag.head.name, "teams": stacks}


def checksum(text: str, tensors: Tensors) -> str:
    digest = sha256(text.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {_type_name(array.dtype)} {list(array.shape)}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


@cache
def _type_name(dtype: np.dtype) -> str:
    return dtype.name  # which takes longer than hashing a small tensor


def load_model(path: str | Path) -> Model:
    name = repr(str(path))
    if not Path(path).is_file():
        raise ModelFileError(f"There is no model file {name}.")
    check_limit(f"bytes in {name}", Path(path).stat().st_size, MAX_FILE_BYTES, "It is not a lazybag model.")
    return from_bytes(Path(path).read_bytes(), name)


def from_bytes(content: bytes, name: str) -> Model:
    try:
        tensors, metadata = load(content), _split(content)[0].get("__metadata__") or {}
        if metadata.get("format") != FORMAT:
            raise ModelFileError(f"{name} is not a lazybag model: another program wrote it.")
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            raise ModelFileError(
                f"{name} has format version {version}, newer than this lazybag's {FORMAT_VERSION}. Upgrade lazybag."
            )
        if version < 1 or checksum(metadata["model"], tensors) != metadata["checksum"]:
            raise ValueError("its checksum does not match")
        described = json.loads(metadata["model"])
        described |= _from_version_2(described) if version < 3 else json.loads(tensors["encoder"].tobytes())
        model = _assemble(described, tensors)
        check_model(model)
    except ModelFileError:
        raise
    except SafetensorError:
        raise ModelFileError(f"{name} is truncated, damaged or not a lazybag model. Copy or fit it again.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{name} is damaged ({error}). Copy or fit it again.") from None
    return model


def _from_version_2(described: dict[str, Any]) -> dict[str, Any]:
    """What files of formats 1 and 2 leave unsaid."""
    heads = {"default": Softmax, "paper": CalibratedVote if described.get("recalibrated") else Vote}
    return {
        "columns": [column | {"legacy": True} for column in described["columns"]],
        "head": heads[described["recipe"]].name,
        "decision": as_plain(usual_choice(described["summary"]["class_counts"])),
    }


def _assemble(described: dict[str, Any], tensors: Tensors) -> Model:
    encoder = rebuild_encoder(described, tensors)
    if described["classes_dtype"] not in {"str", "object", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}:
        raise ValueError("its labels are of an unknown type")
    classes = np.array(described["classes"], dtype=described["classes_dtype"])
    bag = _rebuild_bag(described, "", tensors, encoder.levels)
    later = noise = None
    if "later" in described:
        own = _rebuild_bag(described["later"]["bag"], "later.", tensors, encoder.levels)
        later = Later(own, from_plain(list[Period], described["later"]["periods"]))
    if "noise" in described:
        own = _rebuild_bag(described["noise"]["bag"], "noise.", tensors, encoder.levels)
        noise = Noise(own, described["noise"]["floor"], tensors["noise.factors"])
    arrays = {
        name: kind(**{field: tensors[key] for field in kind._fields if (key := f"{name}.{field}") in tensors})
        for name, kind in ARRAYS.items()
        if f"{name}.{kind._fields[0]}" in tensors
    }
    summary, decision = from_plain(Summary, described["summary"]), from_plain(Choice | Amount, described["decision"])
    return Model(encoder, classes, bag, described["settings"], summary, decision, later, noise=noise, **arrays)


def _rebuild_bag(described: dict[str, Any], prefix: str, tensors: Tensors, levels: np.ndarray) -> Bag:
    stacks = []
    for at, stack in enumerate(described["teams"]):
        own = f"{prefix}team{at}."
        layers = [
            Layer(*(tensors[f"{own}{name}{depth}"] for name in Layer._fields)) for depth in range(stack["layers"])
        ]
        curves = tensors.get(f"{own}curves")
        basis = Basis(levels, tensors[f"{own}knots"], 0 if curves is None else curves.shape[-1])
        stacks.append(Stack(basis, tuple(layers), float(stack["weight"]), curves))
    head = HEADS[described["head"]](tensors[f"{prefix}offset"])
    return Bag(described["recipe"], tuple(stacks), head, tensors.get(f"{prefix}bounds"))
