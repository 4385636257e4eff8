// One Jacobi step of the heat equation, in 3D blocks. The faces keep their values.
KERNEL heat3d(GLOBAL const float* in, GLOBAL float* out, int nx, int ny, int nz, float rate) {
    int x = GLOBAL_X, y = GLOBAL_Y, z = GLOBAL_Z;
    if (x >= nx || y >= ny || z >= nz) return;

    int i = (z * ny + y) * nx + x;
    if (x == 0 || y == 0 || z == 0 || x == nx - 1 || y == ny - 1 || z == nz - 1) {
        out[i] = in[i];
        return;
    }
    float around =
        in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - nx * ny] + in[i + nx * ny];
    out[i] = in[i] + rate * (around - 6.0f * in[i]);
}
