"""Needs no GPU."""

import math

import pytest


@pytest.mark.parametrize(("shape", "elements"), [((2, 3), 6), ((), 1)])
def test_element_count(shape: tuple[int, ...], elements: int) -> None:
    assert math.prod(shape) == elements
