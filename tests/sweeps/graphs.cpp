// The runtime's graphs. What a change accepts is also instantiated and launched.
#include "runtime_objects.h"

void start() { sweep::make_memories(); }

cudaKernelNodeParams launch() { return {const_cast<void*>(kernel()), dim3(2), dim3(32), 0, arguments(), nullptr}; }
cudaMemsetParams fill(size_t height = 4, unsigned element = 2) { return {device(), 128, 7, element, 16, height}; }
cudaHostNodeParams host_call() { return {sweep::note_handle(do_nothing), nullptr}; }

cudaMemAllocNodeParams request() {
  cudaMemAllocNodeParams it = {};
  it.poolProps = pool_properties(), it.bytesize = 4096;
  return it;
}

cudaGraph_t graph();

void launch_afterwards(std::function<int(cudaGraphExec_t*)> instantiate) {
  sweep::effects.insert(sweep::effects.begin(), [=] {
    cudaGraphExec_t it;
    int code = instantiate(&it);
    if (!code) code = 1000 * cudaGraphLaunch(it, stream);
    if (cudaDeviceSynchronize()) sweep::leave("fault");
    return code ? "then " + std::to_string(code) + " " : "";
  });
}

LAZY(cudaGraph_t, graph, {
  NEED(cudaGraphCreate(&it, 0));
  AFTERWARDS(cudaGraphDestroy(it));
  launch_afterwards([](cudaGraphExec_t* made) {
    const int code = cudaGraphInstantiate(made, it, 0);
    if (cudaGraphExec_t executable = *made; !code) AFTERWARDS(cudaGraphExecDestroy(executable));
    return code;
  });
})
LAZY(cudaGraph_t, other_graph, NEED(cudaGraphCreate(&it, 0)); cudaGraphNode_t node; NEED(cudaGraphAddEmptyNode(&node, it, nullptr, 0)))

#define NODE(name, add, ...) LAZY(cudaGraphNode_t, name, NEED(add(&it, graph(), nullptr, 0, ##__VA_ARGS__)))
NODE(empty_node, cudaGraphAddEmptyNode)
NODE(kernel_node, cudaGraphAddKernelNode, in(launch()))
NODE(fill_node, cudaGraphAddMemsetNode, in(fill()))
NODE(row_fill_node, cudaGraphAddMemsetNode, in(fill(1)))
NODE(copy_node, cudaGraphAddMemcpyNode1D, device2(), device(), 256, cudaMemcpyDeviceToDevice)
NODE(copy_3d_node, cudaGraphAddMemcpyNode, in(copy_3d()))
NODE(host_node, cudaGraphAddHostNode, in(host_call()))
NODE(child_node, cudaGraphAddChildGraphNode, other_graph())
NODE(record_node, cudaGraphAddEventRecordNode, event())
NODE(wait_node, cudaGraphAddEventWaitNode, event())
NODE(allocation_node, cudaGraphAddMemAllocNode, in(request()))

// Of the graph once it has `node`. The executable is launched afterwards, in the graph's place.
cudaGraphExec_t executable(cudaGraphNode_t) {
  cudaGraphExec_t it;
  NEED(cudaGraphInstantiate(&it, graph(), 0));
  sweep::effects.erase(sweep::effects.begin());
  launch_afterwards([=](cudaGraphExec_t* made) { return *made = it, 0; });
  AFTERWARDS(cudaGraphExecDestroy(it));
  return it;
}

struct Words {
  int first[4];
};

int set_on_node(int id, Words words, cudaLaunchAttributeValue* after) {
  cudaLaunchAttributeValue value = {};
  memcpy(&value, &words, sizeof words);
  const int code = cudaGraphKernelNodeSetAttribute(kernel_node(), cudaLaunchAttributeID(id), &value);
  return code ? code : cudaGraphKernelNodeGetAttribute(kernel_node(), cudaLaunchAttributeID(id), after);
}

// Updates an executable of one node from a graph of one node.
template <class Parameters, auto add_node>
int update(const Parameters* before, const Parameters* after, int* result) {
  cudaGraph_t graphs[2];
  cudaGraphNode_t node;
  for (auto& it : graphs) NEED(cudaGraphCreate(&it, 0));
  NEED(add_node(&node, graphs[0], nullptr, 0, before));
  if (const int code = add_node(&node, graphs[1], nullptr, 0, after)) return 10000 + code;
  cudaGraphExec_t executable;
  NEED(cudaGraphInstantiate(&executable, graphs[0], 0));
  cudaGraphExecUpdateResultInfo info;
  const int code = cudaGraphExecUpdate(executable, graphs[1], &info);
  *result = info.result;
  return code ? code : cudaGraphLaunch(executable, stream);
}

constexpr auto update_fill = update<cudaMemsetParams, cudaGraphAddMemsetNode>;
constexpr auto update_copy = update<cudaMemcpy3DParms, cudaGraphAddMemcpyNode>;
constexpr auto update_launch = update<cudaKernelNodeParams, cudaGraphAddKernelNode>;

int add_allocation(cudaGraph_t to, cudaMemPoolProps properties, int bytes) {
  cudaGraphNode_t node;
  auto it = request();
  it.poolProps = properties, it.bytesize = bytes;
  return cudaGraphAddMemAllocNode(&node, to, nullptr, 0, &it);
}

cudaMemcpy3DParms row_copy(size_t rows = 1) {
  auto it = copy_3d();
  it.extent = {16, rows, 1};
  return it;
}

// Captures a copy of one kind, and gives the executable's node another. The source is pinned.
int change_kind(cudaMemcpyKind first, cudaMemcpyKind second, int* reported, char* to, char* from) {
  cudaGraph_t captured;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaMemcpy3DParms parameters;
  size_t count = 1;
  NEED(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  NEED(cudaMemcpyAsync(to, from, 256, first, stream));
  NEED(cudaStreamEndCapture(stream, &captured));
  NEED(cudaGraphGetNodes(captured, &node, &count));
  NEED(cudaGraphMemcpyNodeGetParams(node, &parameters));
  NEED(cudaGraphInstantiate(&executable, captured, 0));
  *reported = parameters.kind;
  return cudaGraphExecMemcpyNodeSetParams1D(executable, node, to + 16, from, 128, second);
}

void list_calls() {
  const auto kWithin = cudaMemcpyDeviceToDevice;
  SWEEP(cudaGraphCreate, any(), 0);
  SWEEP(cudaGraphClone, any(), graph());
  SWEEP(cudaGraphAddEmptyNode, any(), graph(), in(kernel_node(), fill_node()), 2);
  ONCE(cudaGraphAddEmptyNode, any(), graph(), in(kernel_node(), kernel_node()), 2);
  ONCE(cudaGraphAddEmptyNode, any(), other_graph(), in(kernel_node()), 1);
  SWEEP(cudaGraphAddKernelNode, any(), graph(), nullptr, 0, in(launch()));
  SWEEP(cudaGraphAddMemsetNode, any(), graph(), nullptr, fixed(0), in(fill()));
  SWEEP(cudaGraphAddMemsetNode, any(), graph(), nullptr, fixed(0), in(fill(1)));
  SWEEP(cudaGraphAddMemsetNode, any(), graph(), nullptr, fixed(0), in(fill(1, 1)));
  SWEEP(cudaGraphAddMemcpyNode, any(), graph(), nullptr, fixed(0), in(copy_3d()));
  SWEEP(cudaGraphAddMemcpyNode1D, any(), graph(), nullptr, fixed(0), device2(), device(), 256, kWithin);
  SWEEP(cudaGraphAddMemcpyNode1D, any(), graph(), nullptr, fixed(0), device(), host(), 256, cudaMemcpyHostToDevice);
  SWEEP(cudaGraphAddMemcpyNodeToSymbol, any(), graph(), nullptr, fixed(0), symbol(), device(), 128, 16, kWithin);
  SWEEP(cudaGraphAddHostNode, any(), graph(), nullptr, fixed(0), in(host_call()));
  SWEEP(cudaGraphAddChildGraphNode, any(), graph(), nullptr, fixed(0), other_graph());
  ONCE(cudaGraphAddChildGraphNode, any(), graph(), nullptr, 0, graph());
  ONCE(cudaGraphAddChildGraphNode, any(), other_graph(), nullptr, 0, (allocation_node(), graph()));
  SWEEP(cudaGraphAddEventRecordNode, any(), graph(), nullptr, fixed(0), event());
  SWEEP(cudaGraphAddEventWaitNode, any(), graph(), nullptr, fixed(0), event());
  SWEEP_NEAR(add_allocation, graph(), pool_properties(), fixed(4096));
  ONCE(add_allocation, graph(), pool_properties(), 0);
  ONCE(cudaGraphAddMemFreeNode, any(), graph(), nullptr, 0, allocation());
  ONCE(cudaGraphAddMemFreeNode, any(), graph(), nullptr, 0, pooled());
  SWEEP(cudaGraphAddDependencies, graph(), in(kernel_node()), in(fill_node()), nullptr, 1);
  SWEEP(cudaGraphAddDependencies, graph(), in(kernel_node()), in(fill_node()), in(cudaGraphEdgeData{}), fixed(1));
  ONCE(cudaGraphAddDependencies, graph(), in(kernel_node()), in(kernel_node()), nullptr, 1);
  ONCE(cudaGraphAddDependencies, graph(), in(kernel_node(), fill_node()), in(fill_node(), kernel_node()), nullptr, 2);
  SWEEP(cudaGraphRemoveDependencies, graph(), in(kernel_node()), in(fill_node()), nullptr, 1);
  SWEEP(cudaGraphGetNodes, (kernel_node(), graph()), any(), in<size_t>(4));
  SWEEP(cudaGraphGetRootNodes, (kernel_node(), graph()), any(), in<size_t>(4));
  SWEEP(cudaGraphGetEdges, graph(), any(), any(), any(), in<size_t>(4));
  SWEEP(cudaGraphNodeGetDependencies, kernel_node(), any(), any(), in<size_t>(4));
  SWEEP(cudaGraphInstantiateWithFlags, any(), (kernel_node(), graph()), 0);
  SWEEP(cudaGraphInstantiateWithParams, any(), (kernel_node(), graph()), in(cudaGraphInstantiateParams{}));
  SWEEP(cudaGraphLaunch, executable(kernel_node()), stream);
  SWEEP(cudaGraphUpload, executable(kernel_node()), stream);
  SWEEP(cudaGraphConditionalHandleCreate, any(), graph(), 0, 0);
  SWEEP(cudaUserObjectCreate, any(), host(), do_nothing, 1, 1);
  SWEEP(cudaDeviceGetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemCurrent, any());
  SWEEP(cudaDeviceSetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemHigh, in<long>(0));

  SWEEP(cudaGraphKernelNodeSetParams, kernel_node(), in(launch()));
  SWEEP(cudaGraphMemsetNodeSetParams, fill_node(), in(fill()));
  SWEEP(cudaGraphMemcpyNodeSetParams1D, copy_3d_node(), device2(), device(), 256, kWithin);
  SWEEP(cudaGraphExecKernelNodeSetParams, executable(kernel_node()), kernel_node(), in(launch()));
  SWEEP(cudaGraphExecMemsetNodeSetParams, executable(fill_node()), fill_node(), in(fill()));
  SWEEP(cudaGraphExecMemsetNodeSetParams, executable(row_fill_node()), row_fill_node(), in(fill(1)));
  SWEEP(cudaGraphExecMemcpyNodeSetParams1D, executable(copy_node()), copy_node(), device2(), device(), 256, kWithin);
  SWEEP(cudaGraphExecMemcpyNodeSetParams, executable(copy_node()), copy_node(), in(row_copy()));
  SWEEP(cudaGraphExecMemcpyNodeSetParams, executable(copy_3d_node()), copy_3d_node(), in(copy_3d()));
  SWEEP(cudaGraphExecHostNodeSetParams, executable(host_node()), host_node(), in(host_call()));
  SWEEP(update_fill, fixed(in(fill())), in(fill()), fixed(out()));
  SWEEP(update_fill, fixed(in(fill(1))), in(fill(1)), fixed(out()));
  SWEEP(update_copy, fixed(in(copy_3d())), in(copy_3d()), fixed(out()));
  SWEEP(update_copy, fixed(in(row_copy())), in(row_copy()), fixed(out()));
  SWEEP_NEAR(update_copy, fixed(in(row_copy(4))), in(row_copy(4)), fixed(out()));
  for (int first = 0; first < 5; ++first) {
    for (int second = 0; second < 5; ++second) {
      sweep::variant = "kinds " + std::to_string(first) + " and " + std::to_string(second) + " ";
      PLAINLY(change_kind, cudaMemcpyKind(first), cudaMemcpyKind(second), out(), device(), pinned());
    }
  }
  sweep::variant = "";
  SWEEP(update_launch, fixed(in(launch())), in(launch()), fixed(out()));

  const std::pair<std::string, cudaGraphNode_t (*)()> nodes[] = {
      {"empty", empty_node}, {"kernel", kernel_node}, {"fill", fill_node}, {"copy", copy_node}, {"host", host_node},
      {"child", child_node}, {"record", record_node}, {"wait", wait_node}, {"allocation", allocation_node}};
  for (auto& [kind, make] : nodes) {
    const auto node = make;
    sweep::variant = kind + " ";
    ONCE(cudaGraphNodeGetType, node(), out());
    ONCE(cudaGraphDestroyNode, node());
    ONCE(cudaGraphClone, any(), (node(), graph()));
    ONCE(cudaGraphNodeSetEnabled, executable(node()), node(), 0);
    ONCE(cudaGraphNodeGetEnabled, executable(node()), node(), out());
    ONCE(cudaGraphKernelNodeGetParams, node(), any());
    ONCE(cudaGraphMemsetNodeGetParams, node(), out());
    ONCE(cudaGraphMemcpyNodeGetParams, node(), any());
    ONCE(cudaGraphHostNodeSetParams, node(), in(host_call()));
    ONCE(cudaGraphEventRecordNodeSetEvent, node(), recorded());
    ONCE(cudaGraphExecEventWaitNodeSetEvent, executable(node()), node(), recorded());
    ONCE(cudaGraphExecChildGraphNodeSetParams, executable(node()), node(), other_graph());
    ONCE(cudaGraphExecUpdate, executable(node()), graph(), any());
    ONCE(cudaGraphInstantiateWithFlags, any(), (node(), graph()), cudaGraphInstantiateFlagDeviceLaunch);
  }
  for (int id : {0, 2, 3, 4, 5, 6, 8, 9, 10, 11, 14, 15, 16, 17}) {
    sweep::variant = "attribute " + std::to_string(id) + " ";
    SWEEP(set_on_node, fixed(id), (id == 4 || id == 11 ? Words{2, 1, 1} : Words{1}), fixed(any()));
  }
}
