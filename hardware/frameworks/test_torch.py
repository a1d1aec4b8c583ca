"""Tests of the kinds that PyTorch's own suite has: cuBLAS, cuDNN, autograd and large tensors."""

from collections.abc import Iterator

import pytest
import torch  # type: ignore[import-not-found]

# As in real suites, this starts CUDA while the tests are collected.
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")


@pytest.fixture
def device() -> Iterator[str]:
    torch.manual_seed(0)
    torch.cuda.reset_peak_memory_stats()
    yield "cuda"
    print(f"PyTorch's own peak: {torch.cuda.max_memory_reserved() >> 20} MiB")


def test_matmul(device: str) -> None:
    a, b = torch.randn(2, 512, 512, dtype=torch.float64)
    torch.testing.assert_close((a.to(device) @ b.to(device)).cpu(), a @ b)


def test_convolution(device: str) -> None:
    images, kernels = torch.randn(8, 16, 32, 32), torch.randn(32, 16, 3, 3)
    got = torch.nn.functional.conv2d(images.to(device), kernels.to(device))
    # cuDNN may use TF32, which keeps ten bits.
    torch.testing.assert_close(got.cpu(), torch.nn.functional.conv2d(images, kernels), atol=0.2, rtol=0.02)


def test_training(device: str) -> None:
    model = torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0, batch_first=True, device=device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    tokens, target = torch.randn(2, 8, 64, 128, device=device)
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(tokens), target)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < 0.95 * losses[0], losses


def test_large_tensor(device: str) -> None:
    values = torch.zeros(2**31 + 8, dtype=torch.uint8, device=device)
    values[-1] = 7
    assert values.max().item() == 7
