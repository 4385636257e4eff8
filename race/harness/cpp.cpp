// A workload's own threaded C++ loop, as a contestant.

#include "runtime.h"

#include <omp.h>

#include <cstring>

namespace race {
namespace {

class CppInstance : public Instance {
public:
    void allocate(size_t size) override { memory_.buffers.emplace_back(new std::byte[size]); }

    void upload(size_t buffer, const void* data, size_t size) override {
        std::memcpy(memory_.buffers[buffer].get(), data, size);
    }

    void download(size_t buffer, void* data, size_t size) override {
        std::memcpy(data, memory_.buffers[buffer].get(), size);
    }

    void read_source(const std::string&) override {}
    void compile(const Job& job) override { loop_ = job.rival(); }
    void enqueue() override { loop_(memory_); }
    void synchronize() override {}

private:
    Memory memory_;
    Rival loop_;
};

class CppRuntime : public Runtime {
public:
    CppRuntime() {
        name = "C++";
        description = "g++ " __VERSION__ ", " + std::to_string(omp_get_max_threads()) +
                      " OpenMP threads";
    }

    std::unique_ptr<Instance> new_instance() override { return std::make_unique<CppInstance>(); }
};

} // namespace

void add_cpp(Runtimes& runtimes) { runtimes.push_back(std::make_unique<CppRuntime>()); }

} // namespace race
