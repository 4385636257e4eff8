// A hash table with linear probing: cleared, filled with distinct keys, then searched.
#define EMPTY 0u

DEVICE unsigned scramble(unsigned key) {
    key = (key ^ (key >> 16)) * 0x45d9f3bu;
    return key ^ (key >> 16);
}

KERNEL table_clear(GLOBAL unsigned* slots) { slots[GLOBAL_X] = EMPTY; }

KERNEL table_insert(GLOBAL unsigned* slots, GLOBAL int* rows, GLOBAL const unsigned* keys, int n,
                    unsigned mask) {
    int i = GLOBAL_X;
    if (i >= n) return;

    unsigned key = keys[i];
    unsigned slot = scramble(key) & mask;
    while (atomicCAS(&slots[slot], EMPTY, key) != EMPTY) slot = (slot + 1) & mask;
    rows[slot] = i;
}

KERNEL table_find(GLOBAL const unsigned* slots, GLOBAL const int* rows,
                  GLOBAL const unsigned* wanted, GLOBAL int* found, int n, unsigned mask) {
    int i = GLOBAL_X;
    if (i >= n) return;

    unsigned key = wanted[i];
    for (unsigned slot = scramble(key) & mask;; slot = (slot + 1) & mask) {
        unsigned held = slots[slot];
        if (held == key || held == EMPTY) {
            found[i] = held == key ? rows[slot] : -1;
            return;
        }
    }
}
