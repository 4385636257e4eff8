// A 5 by 5 filter over an image of interleaved RGB bytes. Each block stages its tile and a halo in
// shared memory.
#define TILE 16
#define RADIUS 2
#define SIDE (TILE + 2 * RADIUS)

KERNEL blur(GLOBAL const unsigned char* in, GLOBAL unsigned char* out, GLOBAL const int* weights,
            int width, int height, int total_weight) {
    SHARED unsigned char tile[SIDE][SIDE][3];
    for (int i = THREAD_Y * TILE + THREAD_X; i < SIDE * SIDE; i += TILE * TILE) {
        int row = i / SIDE, column = i % SIDE;
        int y = min(max(BLOCK_Y * TILE + row - RADIUS, 0), height - 1);
        int x = min(max(BLOCK_X * TILE + column - RADIUS, 0), width - 1);
        for (int c = 0; c < 3; c++) tile[row][column][c] = in[3 * (y * width + x) + c];
    }
    BARRIER();

    int x = GLOBAL_X, y = GLOBAL_Y;
    if (x >= width || y >= height) return;
    for (int c = 0; c < 3; c++) {
        int sum = 0;
        for (int dy = 0; dy <= 2 * RADIUS; dy++)
            for (int dx = 0; dx <= 2 * RADIUS; dx++)
                sum += weights[dy * (2 * RADIUS + 1) + dx] * tile[THREAD_Y + dy][THREAD_X + dx][c];
        out[3 * (y * width + x) + c] = (unsigned char)(sum / total_weight);
    }
}
