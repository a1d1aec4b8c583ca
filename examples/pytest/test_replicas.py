"""Needs two cards, and skips itself without them."""

import pytest
from cuda_driver import card_count, round_trip


def test_replicas_agree() -> None:
    if card_count() < 2:
        pytest.skip("needs two cards")
    assert round_trip(b"gradient", 300, seconds=0.2, cards=2) == [b"gradient"] * 2
