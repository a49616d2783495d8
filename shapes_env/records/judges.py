"""Moved to `review`."""

from shapes_env.records.review import Judge

ExactJudge = Judge.of
