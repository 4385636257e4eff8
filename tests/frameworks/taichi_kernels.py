"""Runs Taichi's dense and sparse fields, atomics and differentiation against NumPy."""

# Taichi reads a kernel's annotations as its own types, and takes no `-> None`.
# mypy: disable-error-code="no-untyped-def"

import numpy as np
import taichi as ti

ti.init(arch=ti.cuda, enable_fallback=False, offline_cache=False)
random = np.random.default_rng(1)


def diffusion() -> None:
    size, steps = 96, 10
    heat, after = (ti.field(ti.f32, (size, size)) for _ in range(2))

    @ti.kernel
    def step():
        for y, x in ti.ndrange((1, size - 1), (1, size - 1)):
            after[y, x] = (heat[y - 1, x] + heat[y + 1, x] + heat[y, x - 1] + heat[y, x + 1]) / 4
        for y, x in ti.ndrange((1, size - 1), (1, size - 1)):
            heat[y, x] = after[y, x]

    grid = random.random((size, size), np.float32)
    heat.from_numpy(grid)
    for _ in range(steps):
        step()
        grid[1:-1, 1:-1] = (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]) / 4
    np.testing.assert_allclose(heat.to_numpy(), grid, rtol=1e-5)


def histogram() -> None:
    values = random.integers(0, 50, 20_000, np.int32)
    given, bins = ti.field(ti.i32, len(values)), ti.field(ti.i32, 50)

    @ti.kernel
    def count() -> int:
        total = 0
        for index in given:
            bins[given[index]] += 1
            total += given[index]
        return total

    given.from_numpy(values)
    assert count() == values.sum()
    np.testing.assert_array_equal(bins.to_numpy(), np.bincount(values))


def sparse_blocks() -> None:
    """Threads allocate blocks under locks, in Taichi's own device runtime."""
    cells = ti.field(ti.i32)
    blocks = ti.root.pointer(ti.i, 64)
    blocks.dense(ti.i, 16).place(cells)

    @ti.kernel
    def scatter():
        for index in range(300):
            cells[index % 30 * 32] += index

    @ti.kernel
    def active_cells() -> int:
        total = 0
        for _ in cells:
            total += 1
        return total

    scatter()
    assert active_cells() == 30 * 16
    np.testing.assert_array_equal(
        cells.to_numpy()[: 30 * 32 : 32], np.arange(300).reshape(10, 30).sum(axis=0)
    )
    blocks.deactivate_all()
    assert active_cells() == 0


def gradient() -> None:
    start = random.random(500, np.float32)
    points, energy = ti.field(ti.f32, 500, needs_grad=True), ti.field(ti.f32, (), needs_grad=True)

    @ti.kernel
    def add_up():
        for index in points:
            energy[None] += ti.sin(points[index]) * points[index]

    points.from_numpy(start)
    with ti.ad.Tape(energy):
        add_up()
    np.testing.assert_allclose(energy[None], (np.sin(start) * start).sum(), rtol=1e-4)
    slope = np.sin(start) + start * np.cos(start)
    np.testing.assert_allclose(points.grad.to_numpy(), slope, atol=1e-5)


diffusion()
histogram()
sparse_blocks()
gradient()
print("PASS")
