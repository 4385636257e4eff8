// The baseline for small.cu.
int main() {}
