// Monte Carlo with a 64-bit generator: each thread walks the lattice until it leaves a disc, again
// and again, and adds up the steps.
DEVICE unsigned next_random(unsigned long* state) {
    unsigned long old = *state;
    *state = old * 6364136223846793005ul + 1442695040888963407ul;
    unsigned mixed = (unsigned)(((old >> 18) ^ old) >> 27), turn = (unsigned)(old >> 59);
    return (mixed >> turn) | (mixed << (-turn & 31));
}

KERNEL random_walk(GLOBAL const unsigned long* seeds, GLOBAL int* steps, int walks, int radius) {
    unsigned long state = seeds[GLOBAL_X];
    int total = 0;
    for (int walk = 0; walk < walks; walk++) {
        int x = 0, y = 0;
        while (x * x + y * y < radius * radius) {
            switch (next_random(&state) % 4) {
            case 0: x++; break;
            case 1: x--; break;
            case 2: y++; break;
            default: y--;
            }
            total++;
        }
    }
    steps[GLOBAL_X] = total;
}
