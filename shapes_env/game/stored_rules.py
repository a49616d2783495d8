from shapes_env.migrations import check_options_known
from shapes_env.rule_options import Rules

__all__ = ["check_options_known", "stored_options"]

stored_options = Rules.as_dict
