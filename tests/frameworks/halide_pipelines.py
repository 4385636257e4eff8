"""Runs Halide pipelines with shared memory, atomics and warp shuffles against NumPy."""

import halide as hl
import numpy as np

x, y, block_x, block_y, thread_x, thread_y = (hl.Var() for _ in range(6))
random = np.random.default_rng(1)
TARGET = hl.get_jit_target_from_environment()


def blur() -> None:
    """Each block keeps the first pass of its tile in shared memory."""
    image = random.integers(0, 1000, (130, 202), np.int32)
    given, across, both = hl.Buffer(image), hl.Func(), hl.Func()
    across[x, y] = given[x, y] + given[x + 1, y] + given[x + 2, y]
    both[x, y] = (across[x, y] + across[x, y + 1] + across[x, y + 2]) / 9
    both.gpu_tile(x, y, block_x, block_y, thread_x, thread_y, 16, 8)
    across.compute_at(both, block_x).gpu_threads(x, y)
    wanted = np.lib.stride_tricks.sliding_window_view(image, (3, 3)).sum(axis=(2, 3)) // 9
    np.testing.assert_array_equal(both.realize([200, 128], TARGET), wanted)


def histogram() -> None:
    values = random.integers(0, 256, 1 << 14, np.uint8)
    given, bins, each = hl.Buffer(values), hl.Func(), hl.RDom([(0, len(values))])
    bins[x] = 0
    bins[hl.cast(hl.Int(32), given[each.x])] += 1
    block, thread = hl.RVar("block"), hl.RVar("thread")
    bins.gpu_tile(x, block_x, thread_x, 64)
    bins.update().atomic().split(each.x, block, thread, 128).gpu_blocks(block).gpu_threads(thread)
    np.testing.assert_array_equal(bins.realize([256], TARGET), np.bincount(values))


def exchange_between_lanes() -> None:
    """Lanes keep the first stage in registers, and read each other's with shuffles."""
    values = random.random((8, 32), np.float32)
    given, roots, mirrored = hl.Buffer(values), hl.Func(), hl.Func()
    roots[x, y] = hl.sqrt(given[x, y])
    mirrored[x, y] = roots[x, y] - roots[31 - x, y]
    mirrored.bound(x, 0, 32).gpu_blocks(y).gpu_lanes(x)
    roots.compute_at(mirrored, y).store_in(hl.MemoryType.Register).gpu_lanes(x)
    wanted = np.sqrt(values) - np.sqrt(values[:, ::-1])
    np.testing.assert_allclose(mirrored.realize([32, 8], TARGET), wanted, atol=1e-6)


assert TARGET.has_feature(hl.TargetFeature.CUDA), TARGET
blur()
histogram()
exchange_between_lanes()
print("PASS")
