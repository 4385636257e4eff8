// What the race needs of each contestant.
#pragma once

#include "race.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace race {

// One job on one runtime. Frees what it holds when destroyed.
class Instance {
public:
    virtual ~Instance() = default;
    virtual void allocate(size_t size) = 0; // buffers are numbered in order of allocation
    virtual void upload(size_t buffer, const void* data, size_t size) = 0;
    virtual void download(size_t buffer, void* data, size_t size) = 0;
    // `kernel_path` lacks its extension.
    virtual void read_source(const std::string& kernel_path) = 0;
    virtual void compile(const Job& job) = 0;
    virtual void enqueue() = 0; // queues all the compiled launches
    virtual void synchronize() = 0;
};

class Runtime {
public:
    virtual ~Runtime() = default;
    virtual std::unique_ptr<Instance> new_instance() = 0;

    std::string name;
    std::string description;
    bool is_cuda = false;
};

using Runtimes = std::vector<std::unique_ptr<Runtime>>;

// Each adds those of its kind that are installed.
void add_cuda(Runtimes& runtimes);
void add_opencl(Runtimes& runtimes);
void add_cpp(Runtimes& runtimes);

inline std::string read_file(const std::string& path) {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot read " + path);
    std::ostringstream text;
    text << file.rdbuf();
    return text.str();
}

// CUDA and OpenCL both return zero for success.
inline void require(int status, const char* call) {
    if (status != 0)
        throw std::runtime_error(std::string(call) + " returned " + std::to_string(status));
}

// The address and size of a kernel argument's value, given a runtime's buffer handles.
template <class Handle>
std::pair<const void*, size_t> locate(const Argument& argument,
                                      const std::vector<Handle>& buffers) {
    using Location = std::pair<const void*, size_t>;
    if (auto* id = std::get_if<BufferId>(&argument)) return {&buffers[id->index], sizeof(Handle)};
    return std::visit([](const auto& value) { return Location(&value, sizeof value); }, argument);
}

} // namespace race
