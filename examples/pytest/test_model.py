"""Needs much of one card."""

import pytest
from cuda_driver import round_trip


@pytest.mark.slow
def test_checkpoint_survives() -> None:
    assert round_trip(b"checkpoint", 3000, seconds=0.4) == [b"checkpoint"]
