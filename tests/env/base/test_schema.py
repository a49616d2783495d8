from collections import UserDict

import numpy as np
import pytest

from shapes_env import InputError
from shapes_env.base.schema import Count, Section, converted, validated


@pytest.mark.parametrize(
    "written", ["1e6", "1_000_000", "1000000", " 1.0E+6 ", "01000000", "1000000.0", 1e6, np.int64(10**6)]
)
def test_a_count_has_many_spellings(written):
    assert repr(converted(int, "steps", written)) == "1000000"


@pytest.mark.parametrize(("written", "meant"), [("No", False), (" TRUE ", True), ("on", True), (False, False)])
def test_a_switch_has_many_spellings(written, meant):
    assert converted(bool, "report", written) is meant


@pytest.mark.parametrize(
    ("kind", "written", "message"),
    [
        (int, "1,000", "written like 2000, 2_000 or 2e3, not '1,000'"),
        (float, "0,5", "written like 0.5, 2000 or 2e3, not '0,5'"),
        (int, "2.000", "ambiguous"),
        (int, "1.5", "whole number"),
        (int, "15e-1", "whole number"),
        (int, "1e999999999", "finite"),
        (int, True, "must be a number"),
        (float, True, "must be a number"),
        (float, "nan", "finite"),
        (float, "1e999", "finite"),
        (float, None, "needs a value"),
        (bool, "maybe", "true or false"),
    ],
)
def test_no_value_is_misread(kind, written, message):
    with pytest.raises(InputError, match=f"^key: .*{message}"):
        converted(kind, "key", written)


class Sizes(Section):
    width: Count = 1


def test_a_section_is_any_mapping_with_keys_in_any_letter_case():
    assert validated(Sizes, UserDict({"Width": "3"}), str).width == 3
    with pytest.raises(InputError, match="'width' is given twice"):
        validated(Sizes, {"Width": 3, "width": 4}, str)
