// Needleman-Wunsch sequence alignment. One launch fills one anti-diagonal of tiles, and a block
// sweeps its tile by anti-diagonals too. `score` has n + 1 rows and columns.
#define TILE 32

KERNEL alignment(GLOBAL const unsigned char* a, GLOBAL const unsigned char* b, GLOBAL int* score,
                 int n, int diagonal, int first_tile, int gap) {
    SHARED int cell[TILE + 1][TILE + 1];
    SHARED unsigned char letters[TILE];
    int t = THREAD_X;
    int left = (first_tile + BLOCK_X) * TILE, top = diagonal * TILE - left;
    int pitch = n + 1;

    unsigned char mine = a[top + t];
    letters[t] = b[left + t];
    if (t == 0) cell[0][0] = score[top * pitch + left];
    cell[0][t + 1] = score[top * pitch + left + t + 1];
    cell[t + 1][0] = score[(top + t + 1) * pitch + left];
    BARRIER();

    for (int step = 0; step < 2 * TILE - 1; step++) {
        int x = step - t;
        if (x >= 0 && x < TILE) {
            int matched = cell[t][x] + (mine == letters[x] ? 2 : -1);
            cell[t + 1][x + 1] = max(matched, max(cell[t][x + 1], cell[t + 1][x]) - gap);
        }
        BARRIER();
    }
    for (int y = 1; y <= TILE; y++) score[(top + y) * pitch + left + t + 1] = cell[y][t + 1];
}
