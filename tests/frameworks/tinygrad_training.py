"""Trains a small network with tinygrad's JIT, and holds every step against NumPy."""

import numpy as np
from numpy.typing import NDArray
from tinygrad import Context, Device, Tensor, TinyJit, dtypes
from tinygrad.nn.optim import SGD

Floats = NDArray[np.float32]
BATCH, INPUTS, HIDDEN, CLASSES, STEPS, RATE = 64, 20, 48, 4, 40, 0.5
random = np.random.default_rng(1)


def normal(*shape: int, scale: float = 1.0) -> Floats:
    return (random.standard_normal(shape) * scale).astype(np.float32)


def numpy_step(first: Floats, second: Floats, inputs: Floats, labels: NDArray[np.int32]) -> float:
    """One step of gradient descent, in place. Returns the loss before it."""
    hidden = np.maximum(inputs @ first, 0)
    odds = np.exp(hidden @ second)
    shares = odds / odds.sum(axis=1, keepdims=True)
    slope = (shares - np.eye(CLASSES)[labels]) / BATCH
    first -= RATE * inputs.T @ (slope @ second.T * (hidden > 0))
    second -= RATE * hidden.T @ slope
    return float(-np.log(shares[np.arange(BATCH), labels]).mean())


def training() -> None:
    wanted = [normal(INPUTS, HIDDEN, scale=0.2), normal(HIDDEN, CLASSES, scale=0.2)]
    first, second = (Tensor(values.copy()).realize() for values in wanted)
    optimizer = SGD([first, second], lr=RATE)

    # From the third call on this replays a graph, with each batch's addresses patched in.
    @TinyJit
    def step(inputs: Tensor, labels: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = ((inputs @ first).relu() @ second).sparse_categorical_crossentropy(labels)
        loss.backward()
        return loss.realize(*optimizer.schedule_step())

    teacher = normal(INPUTS, CLASSES)
    losses = []
    for _ in range(STEPS):
        inputs = normal(BATCH, INPUTS)
        labels = (inputs @ teacher).argmax(axis=1).astype(np.int32)
        with Context(TRAINING=1):
            losses.append(step(Tensor(inputs).realize(), Tensor(labels).realize()).item())
        np.testing.assert_allclose(
            losses[-1], numpy_step(wanted[0], wanted[1], inputs, labels), 1e-3
        )
    np.testing.assert_allclose(first.numpy(), wanted[0], atol=1e-3)
    np.testing.assert_allclose(second.numpy(), wanted[1], atol=1e-3)
    assert losses[-1] < losses[0] / 2, losses


def half_matrices() -> None:
    """tinygrad multiplies these with `mma.sync`. Small integers make the sums exact."""
    left, right = (random.integers(-4, 5, (64, 64)).astype(np.float16) for _ in range(2))
    product = Tensor(left).matmul(Tensor(right), dtype=dtypes.float)
    np.testing.assert_array_equal(product.numpy(), left.astype(np.float32) @ right)


def convolution() -> None:
    image, weights = normal(2, 3, 16, 16), normal(5, 3, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(2, 3))
    wanted = np.einsum("bcyxij,ocij->boyx", windows, weights).reshape(2, 5, 7, 2, 7, 2)
    pooled = Tensor(image).conv2d(Tensor(weights)).max_pool2d()
    assert isinstance(pooled, Tensor)
    np.testing.assert_allclose(pooled.numpy(), wanted.max(axis=(3, 5)), atol=1e-4)


def two_devices() -> None:
    """A product whose rows are split between two devices, replayed by the JIT."""
    devices = ("CUDA", "CUDA:1")
    weights = normal(32, 8)
    copies = Tensor(weights).shard(devices).realize()
    column_sums = TinyJit(lambda rows: (rows @ copies).relu().sum(axis=0).realize())
    for _ in range(5):
        rows = normal(16, 32)
        sums = column_sums(Tensor(rows).shard(devices, axis=0).realize())
        wanted = np.maximum(rows @ weights, 0).sum(axis=0)
        np.testing.assert_allclose(sums.to("CUDA").numpy(), wanted, atol=1e-3)


assert Device.DEFAULT == "CUDA", Device.DEFAULT
training()
half_matrices()
convolution()
two_devices()
print("PASS")
