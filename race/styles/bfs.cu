// One level of a breadth-first search, with a thread for each vertex. Threads that reach the same
// neighbour write the same distance.
KERNEL bfs(GLOBAL const int* edge_start, GLOBAL const int* neighbours, GLOBAL int* distance,
           int vertices, int level) {
    int vertex = GLOBAL_X;
    if (vertex >= vertices || distance[vertex] != level) return;

    for (int edge = edge_start[vertex]; edge < edge_start[vertex + 1]; edge++) {
        int next = neighbours[edge];
        if (distance[next] < 0) distance[next] = level + 1;
    }
}
