from shapes_env.base.documents import lowered
from shapes_env.base.schema import AnyCase, ConflictError, Count, Number, OneOrMore, Section, Switch, validated

__all__ = ["AnyCase", "ConflictError", "Count", "Number", "OneOrMore", "Section", "Switch", "lowered", "validated"]
