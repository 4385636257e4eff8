// Each block transforms LENGTH complex numbers, by Stockham's radix-2 method in shared memory.
#define LENGTH 512

KERNEL fft(GLOBAL const float2* in, GLOBAL float2* out) {
    SHARED float2 data[2][LENGTH];
    int t = THREAD_X;
    int base = BLOCK_X * LENGTH;

    data[0][t] = in[base + t];
    data[0][t + LENGTH / 2] = in[base + t + LENGTH / 2];
    BARRIER();

    int from = 0;
    for (int span = 1; span < LENGTH; span <<= 1) {
        int k = t & (span - 1);
        float angle = -3.14159265f * k / span;
        float c = cosf(angle), s = sinf(angle);
        float2 a = data[from][t], b = data[from][t + LENGTH / 2];
        float re = b.x * c - b.y * s, im = b.x * s + b.y * c;

        from ^= 1;
        int j = 2 * t - k;
        data[from][j].x = a.x + re;
        data[from][j].y = a.y + im;
        data[from][j + span].x = a.x - re;
        data[from][j + span].y = a.y - im;
        BARRIER();
    }
    out[base + t] = data[from][t];
    out[base + t + LENGTH / 2] = data[from][t + LENGTH / 2];
}
