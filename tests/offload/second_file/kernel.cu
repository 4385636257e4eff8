__global__ void square(int* value) { *value *= *value; }
