// Prints the milliseconds that thrust::sort and std::sort take over the same random integers.
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <random>
#include <vector>

#include "probe.h"

int main() {
    std::vector<int> keys(1 << 22), expected, sorted(keys.size());
    std::generate(keys.begin(), keys.end(), std::mt19937(1));

    double device = INFINITY, host = INFINITY;
    for (int repetition = 0; repetition < 4; repetition++) {
        thrust::device_vector<int> on_device = keys;
        expected = keys;
        auto sort_on_device = [&] { thrust::sort(on_device.begin(), on_device.end()); };
        device = std::min(device, seconds(sort_on_device));
        host = std::min(host, seconds([&] { std::sort(expected.begin(), expected.end()); }));
        thrust::copy(on_device.begin(), on_device.end(), sorted.begin());
        require(sorted == expected, "the sorted keys");
    }
    std::printf("%f\n%f\n", 1e3 * device, 1e3 * host);
}
