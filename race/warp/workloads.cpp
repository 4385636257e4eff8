// Inputs, host references, launch shapes and C++ rivals of the set that OpenCL cannot express.

#include "race.h"

#include <algorithm>

using race::blocks;
using race::Memory;
using race::Tolerance;
using std::move;
using std::vector;

WORKLOAD_AGAINST_CPP(dot) {
    const int n = 16 << 20;
    auto a = random.reals<float>(n, -1, 1), b = random.reals<float>(n, -1, 1);

    double expected = 0;
    for (int i = 0; i < n; i++) expected += double(a[i]) * b[i];

    auto left = job.input(move(a)), right = job.input(move(b));
    auto result = job.in_out<float>({0}, {float(expected)}, Tolerance{0.25});
    job.launch("dot", {1024}, {256}, left, right, result, n / 4);
    job.rival([=](const Memory& memory) {
        const float *x = memory.at<float>(left), *y = memory.at<float>(right);
        float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
        for (int i = 0; i < n; i++) sum += x[i] * y[i];
        *memory.at<float>(result) = sum;
    });
}

WORKLOAD_AGAINST_CPP(softmax) {
    const int rows = 6001, columns = 1000;
    auto values = random.reals<float>(rows * columns, -8, 8);

    vector<float> expected(values.size());
    for (int first = 0; first < rows * columns; first += columns) {
        double sum = 0;
        for (int i = first; i < first + columns; i++) sum += std::exp(double(values[i]));
        for (int i = first; i < first + columns; i++)
            expected[i] = std::exp(double(values[i])) / sum;
    }

    auto in = job.input(move(values)), out = job.output(move(expected), Tolerance{0, 2e-5});
    job.launch("softmax", {blocks(rows, 4)}, {128}, in, out, rows, columns);
    job.rival([=](const Memory& memory) {
#pragma omp parallel for
        for (int row = 0; row < rows; row++) {
            const float* x = memory.at<float>(in) + row * columns;
            float* y = memory.at<float>(out) + row * columns;
            float largest = *std::max_element(x, x + columns), sum = 0;
            for (int i = 0; i < columns; i++) sum += y[i] = std::exp(x[i] - largest);
            float scale = 1 / sum;
            for (int i = 0; i < columns; i++) y[i] *= scale;
        }
    });
}

WORKLOAD_AGAINST_CPP(rms_norm) {
    const int rows = 4096, columns = 3072;
    const float epsilon = 1e-5f;
    auto values = random.reals<float>(rows * columns, -2, 2);
    auto gains = random.reals<float>(columns, 0.5, 1.5);

    vector<float> expected(values.size());
    for (int first = 0; first < rows * columns; first += columns) {
        double sum = 0;
        for (int i = 0; i < columns; i++) sum += double(values[first + i]) * values[first + i];
        double root = std::sqrt(sum / columns + epsilon);
        for (int i = 0; i < columns; i++) expected[first + i] = values[first + i] / root * gains[i];
    }

    auto in = job.input(move(values)), gain = job.input(move(gains));
    auto out = job.output(move(expected), Tolerance{0, 1e-5});
    job.launch("rms_norm", {rows}, {256}, in, gain, out, columns / 4, epsilon);
    job.rival([=](const Memory& memory) {
#pragma omp parallel for
        for (int row = 0; row < rows; row++) {
            const float *x = memory.at<float>(in) + row * columns, *g = memory.at<float>(gain);
            float* y = memory.at<float>(out) + row * columns;
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int i = 0; i < columns; i++) sum += x[i] * x[i];
            float scale = 1 / std::sqrt(sum / columns + epsilon);
            for (int i = 0; i < columns; i++) y[i] = x[i] * scale * g[i];
        }
    });
}

WORKLOAD_AGAINST_CPP(warp_scan) {
    const int rows = 4096, columns = 3072;
    auto values = random.integers<int>(rows * columns, -1000, 1000);

    vector<int> expected = values;
    for (int i = 0; i < rows * columns; i++)
        if (i % columns > 0) expected[i] += expected[i - 1];

    auto in = job.input(move(values)), out = job.output(move(expected));
    job.launch("warp_scan", {rows / 8}, {32, 8}, in, out, columns / 4);
    job.rival([=](const Memory& memory) {
#pragma omp parallel for
        for (int row = 0; row < rows; row++) {
            const int* x = memory.at<int>(in) + row * columns;
            int* y = memory.at<int>(out) + row * columns;
            for (int i = 0, sum = 0; i < columns; i++) y[i] = sum += x[i];
        }
    });
}

WORKLOAD_AGAINST_CPP(compact) {
    const int rows = 2048, columns = 3001;
    auto values = random.integers<int>(rows * columns, -1000, 500);

    vector<int> expected(values.size()), expected_counts(rows);
    for (int i = 0; i < rows * columns; i++)
        if (int row = i / columns; values[i] > 0)
            expected[row * columns + expected_counts[row]++] = values[i];

    auto out = job.in_out(vector<int>(values.size()), move(expected));
    auto in = job.input(move(values)), counts = job.output(move(expected_counts));
    job.launch("compact", {rows / 8}, {256}, in, out, counts, columns);
    job.rival([=](const Memory& memory) {
#pragma omp parallel for
        for (int row = 0; row < rows; row++) {
            const int* x = memory.at<int>(in) + row * columns;
            int* y = memory.at<int>(out) + row * columns;
            int* end = std::copy_if(x, x + columns, y, [](int value) { return value > 0; });
            memory.at<int>(counts)[row] = end - y;
        }
    });
}
