"""Needs a little of one card."""

import pytest
from cuda_driver import round_trip


@pytest.mark.parametrize("mib", [200, 400])
def test_weights_survive(mib: int) -> None:
    assert round_trip(b"weights", mib, seconds=0.2) == [b"weights"]
