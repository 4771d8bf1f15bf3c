"""Which columns get scores, and the encoder and the features with them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from time import monotonic
from typing import NamedTuple

import numpy as np

from lazybag.bagging.scores.columns import learn_columns, row_numbers
from lazybag.bagging.scores.gain import Judge, gains
from lazybag.bagging.scores.levels import Levels, commonest_first, find_levels, read_levels
from lazybag.bagging.scores.linear import Design, Fitted, Folds, cross_fit
from lazybag.bagging.scores.words import shared_letters, word_design
from lazybag.encoding.category import Category
from lazybag.encoding.column import ColumnEncoder
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import SAMPLE, is_enriched, sample_rows
from lazybag.encoding.text import Text
from lazybag.encoding.tokens import Tokens, tokenise
from lazybag.tables import frames
from lazybag.tables.infer import IDENTIFIES
from lazybag.training.rows import Rows
from lazybag.utils.checks import warn

FEW, MANY_VALUES, RARE_SHARE = 10, 20, 0.05  # a category may be text if this share of rows have values with so few rows
PROSE, WORTH = 4, 2  # words in a cell, and as how many columns it counts: one alone never shows rows to be copies
# A fold's model lacks some of a level's few rows. At four rows a level, five folds took 3.6 points off the out-of-bag
# accuracy, and twenty 0.5. Words cost more to fit, and gain less.
LEVEL_FOLDS, WORD_FOLDS = 20, 10
PACE = 5e6  # letters that are learnt from in a second, at best

Scores = dict[int, np.ndarray]  # by column: (outputs, rows)


class Learnt(NamedTuple):
    """The linear model of one column."""

    design: Design
    stages: int
    sources: np.ndarray  # (1 + outputs, rows): the column's number, and its scores by the final model


class Scorer:
    """Of one training table. It must be told the rows' groups, and can help to find them."""

    def __init__(self, table: frames.Table, encoder: Encoder, features: np.ndarray, chosen: Mapping[int, str]) -> None:
        self.encoder, self._plain, self._features = encoder, encoder, features
        self._packed = None if table.first is None else table
        self._chosen, self._learnt = chosen, dict[int, Learnt]()
        self._levels: tuple[Levels, Fitted] | None = None
        self._places = {own.column: at for at, own in enumerate(encoder.features) if own.part == "code"}
        self._codes = {column: features[:, at] for column, at in self._places.items()}
        scored = range(len(encoder.columns) if is_enriched(encoder.scaling) else 0)
        self._categories = read_levels(table, {at: encoder.columns[at] for at in scored}, self._codes)
        raws = {at: table.column(at) for at in scored if self._may_be_text(at)}
        self._texts = {
            at: frames.as_text(raw) for at, raw in raws.items() if at in chosen or not isinstance(raw, np.ndarray)
        }
        self._prose = [at for at, text in self._texts.items() if self._is_rare(at).mean() > 0.5 and _is_prose(text)]
        texts = self._texts
        self._tokens = cache(lambda at: tokenise(texts[at].spellings))

    def prose(self) -> list[tuple[Tokens, np.ndarray]]:
        """For each column of prose, the tokens of its cells and each row's cell."""
        return [(self._tokens(at), self._texts[at].codes) for at in self._prose]

    def _may_be_text(self, at: int) -> bool:
        column = self._plain.columns[at]
        if at in self._chosen or column.type != "category":
            return column.type == "text" or (at not in self._chosen and column.note == IDENTIFIES)
        return bool(self._is_rare(at).mean() >= RARE_SHARE)

    def _is_rare(self, at: int) -> np.ndarray:
        """bool (rows,): those whose value few others have, if the column has many values."""
        if at not in self._places:
            return np.ones(len(self._features), dtype=bool)
        codes = self._features[:, self._places[at]].astype(int) + 1
        counts = np.bincount(codes)
        rare = (counts < FEW) | (np.arange(len(counts)) == 0)
        return (rare & (counts[0] + len(counts) > MANY_VALUES))[codes]

    def told_apart(self, data: Rows) -> tuple[Rows, np.ndarray]:
        """The rows as those who look for copies should see them, and each feature's column.

        Prose, sparse columns and the rare levels of a large category make rows differ though they have no feature yet.
        """
        prose = [self._texts[at].codes for at in self._prose]
        prose += [row_numbers(self._packed)] if self._packed else []
        more = np.repeat(np.array(prose, dtype=np.float32), WORTH, axis=0)
        features = np.column_stack([data.features, *more]) if len(more) else data.features
        for at, (_, own) in self._categories.items():
            if own.max() >= self._plain.columns[at].n_categories:
                features = features.copy() if features is data.features else features
                features[:, self._places[at]] = own
        columns = [*(own.column for own in self._plain.features), *len(self._plain.columns) + np.arange(len(more))]
        return data._replace(features=features, levels=np.pad(data.levels, (0, len(more)))), np.array(columns)

    def fit(self, data: Rows, deadline: float) -> tuple[np.ndarray, np.ndarray]:
        """Settle `encoder`. Return the features that the nets learn from, and those that it gives these rows."""
        if not (self._texts or self._categories or self._packed):
            return self._features, self._features
        folds, columns, held = Folds.of(data, WORD_FOLDS, deadline), list(self._plain.columns), {}
        judge, combinations = Judge(self._features, self._plain.levels, Folds.of(data)), None
        shares: list[Scores] = [{}, {}]
        if self._categories and (
            found := find_levels(self._categories, finer := Folds.of(data, LEVEL_FOLDS, deadline), judge)
        ):
            self._levels, (levels, fitted) = found, found
            combinations = levels.combinations(fitted)
            both = levels.by_column(fitted, finer), combinations.scores(levels.levels)
            shares = [dict(zip(levels.columns, own, strict=True)) for own in both]
            for (at, category), own in zip(levels.columns.items(), levels.levels, strict=True):
                columns[at] = replace(category, n_scores=folds.targets.shape[1])
                self._codes[at] = category.coded(own)
        for at in sorted(self._texts, key=lambda at: -len(self._texts[at].spellings)):
            if learnt := self._learn_words(at, columns[at], folds, judge):
                columns[at], held[at] = learnt
        if self._packed:
            column, design, fitted = learn_columns(self._packed, folds)
            columns[at := len(columns) - 1], held[at] = column, fitted.scores.T
            self._learnt[at] = Learnt(design, fitted.stages, column.measure(self._packed.sparse))
        if not (sources := self._sources(shares[0], held)):
            return self._features, self._features
        features = [own for own in self._plain.features if own.column not in sources]
        features += chain(*(columns[at].fit_features(at, own, self._plain.scaling) for at, own in sources.items()))
        features.sort(key=lambda own: own.column)
        self.encoder = replace(self._plain, columns=tuple(columns), features=tuple(features), combinations=combinations)
        final = self._sources(shares[1], {at: own.sources[1:] for at, own in self._learnt.items()})
        return self._with(sources), self._with(final)

    def again(self, data: Rows) -> np.ndarray:
        """The features of `encoder.scored`, cross-fitted by other groups and periods."""
        folds, shares = Folds.of(data), {}
        if self._levels:
            levels, fitted = self._levels
            by_column = levels.by_column(cross_fit(levels.design, folds, fitted.stages), folds)
            shares = dict(zip(levels.columns, by_column, strict=True))
        held = {at: cross_fit(own.design, folds, own.stages).scores.T for at, own in self._learnt.items()}
        return self._with(self._sources(shares, held))[:, self.encoder.scored]

    def _learn_words(
        self, at: int, column: ColumnEncoder, folds: Folds, judge: Judge
    ) -> tuple[Text, np.ndarray] | None:
        text, asked, n_outputs = self._texts[at], at in self._chosen, folds.targets.shape[1]
        digits = asked or isinstance(column, Category)
        # Words must help where a value's code, or else its level's scores, cannot.
        rare = self._categories[at][1] < 0 if isinstance(column, Category) and column.n_scores else self._is_rare(at)
        if not asked and rare.mean() < RARE_SHARE:
            return None
        if not asked and monotonic() + sum(map(len, text.spellings)) / PACE > folds.deadline:
            warn(f"time_limit leaves no time for the words of column {column.name!r}. Allow more, or type it 'text'.")
            return None
        if not asked and len(text.spellings) > 2 * SAMPLE:  # a million keys are not worth reading
            rows = sample_rows(len(text.codes))
            some = frames.as_text(frames.take(text, np.asarray(rows)))
            trial = cross_fit(word_design(tokenise(some.spellings), some.codes, n_outputs, digits), folds.take(rows))
            if not gains(trial.scores, folds.take(rows), []):
                return None
        tokens = self._tokens(at)
        design = word_design(tokens, text.codes, n_outputs, digits)
        fitted = cross_fit(design, folds)
        if not (asked or judge.gains(fitted.scores * rare[:, None])):
            return None
        judge.keep(fitted.scores)
        if isinstance(column, Category) and column.codes and not column.n_scores:
            column, levels = commonest_first(column, self._codes[at].astype(np.int32))
            self._codes[at] = column.coded(levels)
            column = replace(column, codes={word: code for word, code in column.codes.items() if code < column.n_coded})
        learnt = Text.of(column).with_weights(fitted.lookup(design.keys), shared_letters(tokens, text.codes))
        self._learnt[at] = Learnt(design, fitted.stages, learnt.measure(tokens)[:, text.codes])
        return learnt, fitted.scores.T

    def _sources(self, shares: Scores, scores: Scores) -> dict[int, list[np.ndarray]]:
        """Those of each column with scores, in the order that its `parts` gives them."""
        codes = [] if self._packed else [np.empty(0)]
        sources = {
            at: [self._codes[at], *shares.get(at, ())] if at in self._codes else [*codes]
            for at in sorted({*shares, *scores})
        }
        for at, own in scores.items():
            sources[at] += [self._learnt[at].sources[0], *own[: len(self._learnt[at].sources) - 1]]
        return sources

    def _with(self, sources: dict[int, list[np.ndarray]]) -> np.ndarray:
        """All features, of which those of these columns are made anew."""
        new, old = (np.isin([own.column for own in of.features], list(sources)) for of in (self.encoder, self._plain))
        part = replace(self.encoder, features=tuple(own for own in self.encoder.features if own.column in sources))
        features = np.empty((len(self._features), len(new)), dtype=np.float32)
        features[:, ~new] = self._features[:, ~old]
        features[:, new] = part.from_sources(len(features), list(chain(*sources.values())))
        return features


def _is_prose(text: frames.Text) -> bool:
    return bool(tokenise([*frames.sample_text(text), ""]).sizes.mean() >= PROSE)
