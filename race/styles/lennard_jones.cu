// Molecular forces in double precision, from neighbour lists that are stored column by column.
typedef struct {
    double x, y, z;
} Point;

KERNEL lennard_jones(GLOBAL const Point* position, GLOBAL const int* neighbours,
                     GLOBAL Point* force, int n, int listed, double cutoff_squared) {
    int i = GLOBAL_X;
    if (i >= n) return;

    Point self = position[i];
    Point total = {0.0, 0.0, 0.0};
    for (int j = 0; j < listed; j++) {
        Point other = position[neighbours[j * n + i]];
        double dx = self.x - other.x, dy = self.y - other.y, dz = self.z - other.z;
        double square = dx * dx + dy * dy + dz * dz;
        if (square < cutoff_squared) {
            double inverse2 = 1.0 / square;
            double inverse6 = inverse2 * inverse2 * inverse2;
            double push = inverse2 * inverse6 * (48.0 * inverse6 - 24.0);
            total.x += dx * push;
            total.y += dy * push;
            total.z += dz * push;
        }
    }
    force[i] = total;
}
