"""Playing an ONNX file: one that `shapes export` wrote, or a network from anywhere."""

import copy
import json
import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from shapes_env.agents.foreign.fit import (
    ForeignModel,
    check_masking,
    check_spaces,
    choose,
    first_legal_instead,
    probes,
    unknown_masking,
)
from shapes_env.base.arrays import Array
from shapes_env.base.cores import usable_cores
from shapes_env.base.errors import InputError, check_version, require_extra
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import check_fits
from shapes_env.migrations import ONNX_VERSION, check_options_known, upgrade_onnx
from shapes_env.rule_options import Rules

METADATA_KEY = "shapes"

_ROWS_AT_ONCE = 8192
_ROUNDING = 0.1
"""How far a graph that was quantised to 8 bits may be off in a probability."""
_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16} | {
    f"tensor({name})": np.dtype(name).type for name in ("bool", "int8", "uint8", "int32", "int64")
}


class OnnxPolicy(ForeignModel):
    """The graph's first input takes observations, and its second, if it has one, masks.

    Its first output is actions, or a score for each action, of which the highest is played. With `sample` the
    policy returns the output named `probabilities`. `illegal_action` is as in `shapes_env.agents.foreign.fit`.
    """

    def __init__(self, path: Path, spec: str, sample: bool = False, illegal_action: str | None = None) -> None:
        self.__name__, self.path, self.spec, self.sample = str(path), path.absolute(), spec, sample
        self._session = session = _open(path)
        self.rules, self.trained_for = _recorded_rules(path, session.get_modelmeta().custom_metadata_map)
        self._inputs, outputs = session.get_inputs(), {each.name: each for each in session.get_outputs()}
        if len(self._inputs) not in (1, 2) or not outputs or any(each.type not in _DTYPES for each in self._inputs):
            found = ", ".join(f"{each.name}: {each.type}" for each in self._inputs) or "nothing"
            raise InputError(f"{path} must take observations, or observations and masks. It takes {found}.")
        if sample and "probabilities" not in outputs:
            raise InputError(f"{path} cannot sample: it has no output named 'probabilities'.")
        self._output = outputs["probabilities"] if sample else next(iter(outputs.values()))
        self._gives_scores = self._output.type in ("tensor(float)", "tensor(double)", "tensor(float16)")
        self._is_export = self.rules is not None
        self.illegal_action = check_masking(illegal_action) or ("mask" if self._is_export else None)
        rows = next(iter(self._inputs[0].shape), None)
        self._fixed_rows = rows if isinstance(rows, int) and rows > 0 else None
        if self.rules is not None:
            self._check_export(self.rules)

    def _check_export(self, rules: Rules) -> None:
        """A tool that rewrites a graph may break it. What it plays must be legal, and what it finds most likely."""
        observations, masks = probes(rules)
        rows = np.arange(len(masks))
        try:
            actions, probabilities = self._session.run(["actions", "probabilities"], {"observations": observations})
            is_likeliest = probabilities[rows, actions] >= probabilities.max(axis=1) - _ROUNDING
            adds_up = np.abs((probabilities * masks).sum(axis=1) - 1) < _ROUNDING
        except Exception as error:  # onnxruntime's errors share no other base
            raise InputError(f"{self.__name__} failed to run: {_cause(error)}") from None
        if not (masks[rows, actions].all() and is_likeliest.all() and adds_up.all()):
            raise InputError(
                f"{self.__name__} is damaged, as by a tool that rewrote it: its actions and probabilities do not fit "
                "the legal moves. Export the agent again."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled, so a worker process opens the file again."""
        return (
            OnnxPolicy,
            (self.path, self.spec, self.sample, self.illegal_action),
            {"rules": self.rules, "trained_for": self.trained_for, "__name__": self.__name__},
        )

    def under(self, rules: Rules) -> Self:
        check_fits(self, rules)
        if (
            self._is_export and self.rules is not None and self.rules.prices != rules.prices
        ):  # an export works out its own mask
            raise InputError(
                f"{self.__name__} works out its legal actions for prices={list(self.rules.prices)}, "
                f"and this game has {list(rules.prices)}. Export the agent again with this game's prices."
            )
        views, *masks = (each.shape for each in self._inputs)
        per_action = masks + [self._output.shape] * self._gives_scores

        def fits(table: Rules) -> bool:
            return _is_batch(views, table.observation_size) and all(_is_batch(s, table.num_actions) for s in per_action)

        actions = next((shape for shape in per_action if not _is_batch(shape, rules.num_actions)), self._output.shape)
        check_spaces(self.__name__, f"of shape {tuple(views)}", f"of shape {tuple(actions)}", fits, rules)
        if self.illegal_action is None:
            self(*probes(rules))  # refuse now, and not in the middle of a game
        if self.rules == rules:
            return self
        other = copy.copy(self)
        other.rules, other.trained_for = rules, self.trained_for or GameMix.of(rules)
        return other

    def __call__(self, observations: Array, masks: Array) -> Array:
        size = self._fixed_rows or _ROWS_AT_ONCE
        starts = range(0, len(masks), size)
        pieces = [self._run(observations[start : start + size], masks[start : start + size]) for start in starts]
        if not pieces:
            return np.zeros(0, np.int64)
        answer = np.concatenate(pieces)
        if not self._gives_scores:
            return self._actions(answer[:, 0] if answer.shape[1:] == (1,) else answer, masks)
        if answer.shape != masks.shape:
            raise InputError(f"{self.__name__} must give scores of shape {masks.shape}, not {answer.shape}.")
        if np.isnan(answer).any():
            raise InputError(f"{self.__name__} gives scores that are NaN.")
        if self.sample:
            unmasked, masked = answer, answer * masks
            with np.errstate(invalid="ignore"):  # if no legal action has any probability, `ask` refuses the NaN
                masked = masked / masked.sum(axis=1, keepdims=True)
        else:
            unmasked, masked = answer.argmax(axis=1), np.where(masks, answer, -np.inf).argmax(axis=1)
        return choose(self.__name__, self.spec, self.illegal_action, unmasked, masked, masks)

    def _actions(self, actions: Array, masks: Array) -> Array:
        """What is no action at all is left for `ask` to refuse, as is an illegal action under the mask."""
        in_space = actions.ndim == 1 and actions.dtype.kind in "iu" and np.isin(actions, range(masks.shape[1])).all()
        if not in_space or self.illegal_action == "mask":
            return actions
        played = first_legal_instead(actions, masks)
        if self.illegal_action is None and (played != actions).any():
            raise unknown_masking(self.__name__, self.spec)
        return played

    def _run(self, observations: Array, masks: Array) -> Array:
        count = len(masks)
        # A graph with a fixed batch size gets its last batch filled up with repeats.
        feed = {
            each.name: np.resize(array, (self._fixed_rows or count, *array.shape[1:])).astype(_DTYPES[each.type])
            for each, array in zip(self._inputs, (observations, masks), strict=False)
        }
        try:
            return np.atleast_1d(self._session.run([self._output.name], feed)[0])[:count]
        except Exception as error:  # onnxruntime's errors share no other base
            raise InputError(f"{self.__name__} failed to run: {_cause(error)}") from None


def _is_batch(shape: list[Any], width: int) -> bool:
    """A size that the graph leaves open fits any."""
    return len(shape) == 2 and (shape[1] == width or not isinstance(shape[1], int))


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:300]


def _open(path: Path) -> Any:
    require_extra("onnx", "onnxruntime")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its official builds report their use, unless told first
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors come back as exceptions anyway
    options.intra_op_num_threads = usable_cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not an ONNX model: {_cause(error)}") from None


def _recorded_rules(path: Path, metadata: dict[str, str]) -> tuple[Rules | None, GameMix | None]:
    """The rules that the graph was exported for, and the games that its agent was trained for."""
    if METADATA_KEY not in metadata:
        return None, None
    damaged = InputError(f"{path} is damaged: its metadata does not give its rules.")
    try:
        about = json.loads(metadata[METADATA_KEY])
        version = about["version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise damaged from None
    check_version(str(path), version, ONNX_VERSION)
    check_options_known(str(path), about.get("rules"))
    try:
        training = upgrade_onnx(about)["trained_for"]
        return Rules.of(**about["rules"]), GameMix.of(Rules.of(**training["rules"]), **training["games"])
    except (ValueError, LookupError, TypeError):
        raise damaged from None
