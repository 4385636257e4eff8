// Each block sorts LENGTH keys, with their values, by a bitonic network in shared memory.
#define LENGTH 1024

KERNEL bitonic(GLOBAL unsigned* keys, GLOBAL unsigned* values) {
    SHARED unsigned key[LENGTH];
    SHARED unsigned value[LENGTH];
    int t = THREAD_X;
    int base = BLOCK_X * LENGTH;

    for (int i = t; i < LENGTH; i += LENGTH / 2) {
        key[i] = keys[base + i];
        value[i] = values[base + i];
    }
    for (int size = 2; size <= LENGTH; size <<= 1) {
        bool ascending = (t & (size / 2)) == 0;
        for (int stride = size / 2; stride > 0; stride >>= 1) {
            BARRIER();
            int low = 2 * t - (t & (stride - 1)), high = low + stride;
            unsigned a = key[low], b = key[high];
            if ((a > b) == ascending) {
                unsigned moved = value[low];
                key[low] = b;
                key[high] = a;
                value[low] = value[high];
                value[high] = moved;
            }
        }
    }
    BARRIER();
    for (int i = t; i < LENGTH; i += LENGTH / 2) {
        keys[base + i] = key[i];
        values[base + i] = value[i];
    }
}
