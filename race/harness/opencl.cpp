// The OpenCL CPU platforms, as contestants.

#include "runtime.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace race {
namespace {

// Calls one of the clGet*Info functions for a string.
template <class Query, class... Args> std::string query_text(Query query, Args... args) {
    size_t size = 0;
    require(query(args..., 0, nullptr, &size), "clGet*Info");
    std::string text(size, '\0');
    require(query(args..., size, text.data(), nullptr), "clGet*Info");
    return text.c_str();
}

class OpenClInstance : public Instance {
public:
    OpenClInstance(cl_device_id device, cl_context context, cl_command_queue queue)
        : device_(device), context_(context), queue_(queue) {}

    ~OpenClInstance() override {
        clFinish(queue_);
        for (Call& call : calls_) clReleaseKernel(call.kernel);
        for (cl_mem buffer : buffers_) clReleaseMemObject(buffer);
        if (program_) clReleaseProgram(program_);
    }

    void allocate(size_t size) override {
        cl_int status;
        cl_mem buffer = clCreateBuffer(context_, CL_MEM_READ_WRITE, size, nullptr, &status);
        require(status, "clCreateBuffer");
        buffers_.push_back(buffer);
    }

    void upload(size_t buffer, const void* data, size_t size) override {
        require(clEnqueueWriteBuffer(queue_, buffers_[buffer], CL_TRUE, 0, size, data, 0, nullptr,
                                     nullptr),
                "clEnqueueWriteBuffer");
    }

    void download(size_t buffer, void* data, size_t size) override {
        require(clEnqueueReadBuffer(queue_, buffers_[buffer], CL_TRUE, 0, size, data, 0, nullptr,
                                    nullptr),
                "clEnqueueReadBuffer");
    }

    void read_source(const std::string& path) override { source_ = read_file(path + ".cl"); }

    void compile(const Job& job) override {
        cl_int status;
        const char* text = source_.c_str();
        program_ = clCreateProgramWithSource(context_, 1, &text, nullptr, &status);
        require(status, "clCreateProgramWithSource");
        if (clBuildProgram(program_, 1, &device_, "", nullptr, nullptr) != CL_SUCCESS)
            throw std::runtime_error("clBuildProgram failed:\n" + query_text(clGetProgramBuildInfo,
                                                                             program_, device_,
                                                                             CL_PROGRAM_BUILD_LOG));
        for (const Launch& launch : job.launches()) bind(launch);
    }

    void enqueue() override {
        for (Call& call : calls_)
            require(clEnqueueNDRangeKernel(queue_, call.kernel, call.dimensions, nullptr,
                                           call.global, call.local, 0, nullptr, nullptr),
                    "clEnqueueNDRangeKernel");
    }

    void synchronize() override { require(clFinish(queue_), "clFinish"); }

private:
    struct Call {
        cl_kernel kernel;
        cl_uint dimensions;
        size_t global[3], local[3];
    };

    void bind(const Launch& launch) {
        cl_int status;
        cl_kernel kernel = clCreateKernel(program_, launch.kernel.c_str(), &status);
        require(status, "clCreateKernel");

        size_t x = launch.block.x, y = launch.block.y, z = launch.block.z;
        Call call{kernel, 3, {launch.grid.x * x, launch.grid.y * y, launch.grid.z * z}, {x, y, z}};
        while (call.dimensions > 1 && call.global[call.dimensions - 1] == 1) call.dimensions--;
        calls_.push_back(call);

        for (cl_uint i = 0; i < launch.arguments.size(); i++) {
            auto [value, size] = locate(launch.arguments[i], buffers_);
            require(clSetKernelArg(kernel, i, size, value), "clSetKernelArg");
        }
    }

    cl_device_id device_;
    cl_context context_;
    cl_command_queue queue_;
    cl_program program_ = nullptr;
    std::vector<cl_mem> buffers_;
    std::vector<Call> calls_;
    std::string source_;
};

class OpenClRuntime : public Runtime {
public:
    OpenClRuntime(cl_platform_id platform, cl_device_id device) : device_(device) {
        cl_int status;
        context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
        require(status, "clCreateContext");
        queue_ = clCreateCommandQueue(context_, device, 0, &status);
        require(status, "clCreateCommandQueue");

        std::string title = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
        bool is_pocl = title == "Portable Computing Language";
        name = is_pocl ? "PoCL" : title.substr(0, title.find_first_of(" ("));
        description = query_text(clGetDeviceInfo, device, CL_DEVICE_NAME) + ", " + title + " " +
                      query_text(clGetDeviceInfo, device, CL_DRIVER_VERSION);
    }

    ~OpenClRuntime() override {
        clReleaseCommandQueue(queue_);
        clReleaseContext(context_);
    }

    std::unique_ptr<Instance> new_instance() override {
        return std::make_unique<OpenClInstance>(device_, context_, queue_);
    }

private:
    cl_device_id device_;
    cl_context context_;
    cl_command_queue queue_;
};

} // namespace

void add_opencl(Runtimes& runtimes) {
    cl_uint count = 0;
    if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS) count = 0;
    std::vector<cl_platform_id> platforms(count);
    if (count > 0) require(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
    for (cl_platform_id platform : platforms) {
        cl_device_id device;
        if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == CL_SUCCESS)
            runtimes.push_back(std::make_unique<OpenClRuntime>(platform, device));
    }
}

} // namespace race
