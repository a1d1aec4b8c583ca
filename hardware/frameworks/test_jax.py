"""Tests of the kinds that JAX's own suite has: compiled linear algebra, gradients and large arrays."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def on_gpu() -> Iterator[None]:
    try:
        card = jax.devices("cuda")[0]
    except RuntimeError:
        pytest.skip("JAX finds no GPU")
    with jax.default_device(card):
        yield
    if peak := (card.memory_stats() or {}).get("peak_bytes_in_use"):
        print(f"JAX's own peak in this worker: {peak >> 20} MiB")


def test_matmul() -> None:
    a, b = np.random.default_rng(0).standard_normal((2, 256, 256), dtype=np.float32)
    np.testing.assert_allclose(jnp.matmul(a, b, precision="highest"), a @ b, atol=1e-3)


def test_gradient() -> None:
    x = np.linspace(-3, 3, 1 << 20, dtype=np.float32)
    np.testing.assert_allclose(jax.jit(jax.grad(lambda x: jnp.sin(x).sum()))(x), np.cos(x), atol=1e-5)


def test_large_array() -> None:
    assert jnp.zeros(1 << 28).at[-1].set(7).max() == 7
