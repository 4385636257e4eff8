// The k nearest sites to each query, kept sorted in arrays that are private to the thread.
#define MAX_K 16

KERNEL nearest(GLOBAL const int2* queries, GLOBAL const int2* sites, GLOBAL int* found, int n,
               int site_count, int k) {
    int i = GLOBAL_X;
    if (i >= n) return;

    int distance[MAX_K], index[MAX_K];
    for (int j = 0; j < k; j++) distance[j] = 0x7fffffff;

    int2 query = queries[i];
    for (int site = 0; site < site_count; site++) {
        int dx = sites[site].x - query.x, dy = sites[site].y - query.y;
        int square = dx * dx + dy * dy;
        if (square >= distance[k - 1]) continue;
        int j = k - 1;
        for (; j > 0 && distance[j - 1] > square; j--) {
            distance[j] = distance[j - 1];
            index[j] = index[j - 1];
        }
        distance[j] = square;
        index[j] = site;
    }
    for (int j = 0; j < k; j++) found[i * k + j] = index[j];
}
