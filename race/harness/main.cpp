// Races libcuda.so.1 on the registered workloads, against every OpenCL CPU platform or C++.
//
// Usage: race KERNEL_DIR [FILTER]
// KERNEL_DIR holds NAME.ptx and NAME.cl for each workload; the run script builds it.
// Exit status: 0 if every result was right, 1 if not, 2 if the race could not be run.

#include "runtime.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <optional>
#include <thread>

namespace race {
namespace {

constexpr uint64_t kSeed = 1;
constexpr int kMinRepetitions = 3;
constexpr double kDefaultBudget = 0.35; // seconds per runtime and row; see RACE_SECONDS
constexpr int kLatencyLaunches = 500;
constexpr int kQueuedLaunches = 10000;

struct Workload {
    std::string name;
    Describe describe;
    Against against;
};

std::vector<Workload>& workloads() {
    static std::vector<Workload> all;
    return all;
}

double now() {
    auto since_epoch = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(since_epoch).count();
}

// Worker threads spin for a while after a launch, which would slow down whichever runtime
// goes next. Waits until this process has stopped using the processor.
void wait_until_idle() {
    const double deadline = now() + 2;
    while (now() < deadline) {
        std::clock_t before = std::clock();
        // Longer than a scheduler tick: a running thread's time is only counted that often.
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        if (std::clock() - before < CLOCKS_PER_SEC / 2000) return;
    }
    throw std::runtime_error("a runtime's threads stay busy between launches");
}

// The timed part of one repetition.
using Action = void (*)(Instance&);

void launch_once(Instance& instance) {
    instance.enqueue();
    instance.synchronize();
}

void launch_one_by_one(Instance& instance) {
    for (int i = 0; i < kLatencyLaunches; i++) launch_once(instance);
}

void launch_queued(Instance& instance) {
    for (int i = 0; i < kQueuedLaunches; i++) instance.enqueue();
    instance.synchronize();
}

struct WrongResult : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Result {
    double first = 0;              // compilation and first launch, in seconds
    double best = INFINITY;        // fastest repetition, in seconds
    const char* failure = nullptr; // "WRONG" or "ERROR"
};

// One runtime's attempt at one row of the table.
class Entrant {
public:
    Entrant(Runtime& runtime, const Job& job, std::string row)
        : runtime_(runtime), job_(job), row_(std::move(row)), instance_(runtime.new_instance()) {}

    void start(const std::string& kernel_path) {
        instance_->read_source(kernel_path);
        recording_failure([&] {
            for (size_t i = 0; i < job_.buffers().size(); i++) {
                instance_->allocate(job_.buffers()[i].size);
                initialize(i);
            }
            instance_->synchronize();
            double begin = now();
            instance_->compile(job_);
            launch_once(*instance_);
            result_.first = now() - begin;
            check();
        });
    }

    bool wants_more(double budget) const {
        return !result_.failure && (repetitions_ < kMinRepetitions || spent_ < budget);
    }

    void repeat(Action action) {
        recording_failure([&] {
            double reset_begin = now();
            for (size_t i = 0; i < job_.buffers().size(); i++)
                if (!job_.buffers()[i].read_only) initialize(i);
            instance_->synchronize();

            double begin = now();
            action(*instance_);
            double end = now();

            repetitions_++;
            spent_ += end - reset_begin + kTurnCost;
            if (end - begin < result_.best) {
                check(); // so the reported time always belongs to a checked run
                result_.best = end - begin;
            }
        });
    }

    const Result& result() const { return result_; }

private:
    static constexpr double kTurnCost = 0.005; // the wait before each turn, in seconds

    // Host memory for poisoning and checking, kept to avoid page faults.
    static unsigned char* staging(size_t size) {
        static std::vector<unsigned char> bytes;
        if (bytes.size() < size) bytes.resize(size);
        return bytes.data();
    }

    void initialize(size_t index) {
        const Buffer& buffer = job_.buffers()[index];
        const void* data = buffer.contents.get();
        if (!data) data = std::memset(staging(buffer.size), buffer.poison, buffer.size);
        instance_->upload(index, data, buffer.size);
    }

    void check() {
        for (size_t i = 0; i < job_.buffers().size(); i++) {
            const Buffer& buffer = job_.buffers()[i];
            if (!buffer.check) continue;
            // Poisoned so that a download that does nothing cannot show a rival's result.
            void* data = std::memset(staging(buffer.size), 0xff, buffer.size);
            instance_->download(i, data, buffer.size);
            std::string mismatch = buffer.check(data);
            if (!mismatch.empty()) throw WrongResult(mismatch);
        }
    }

    template <class Step> void recording_failure(Step step) {
        try {
            step();
        } catch (const std::runtime_error& error) {
            result_.failure = dynamic_cast<const WrongResult*>(&error) ? "WRONG" : "ERROR";
            std::fprintf(stderr, "%s on %s: %s\n", row_.c_str(), runtime_.name.c_str(),
                         error.what());
        }
    }

    Runtime& runtime_;
    const Job& job_;
    std::string row_;
    std::unique_ptr<Instance> instance_;
    Result result_;
    int repetitions_ = 0;
    double spent_ = 0;
};

// Measures and prints the table, one row at a time.
class Race {
public:
    Race(std::string kernel_dir, double budget, Runtimes runtimes)
        : kernel_dir_(std::move(kernel_dir)), budget_(budget), runtimes_(std::move(runtimes)) {}

    void print_header() const {
        for (auto& runtime : runtimes_)
            std::printf("%s: %s\n", runtime->name.c_str(), runtime->description.c_str());
        std::printf("\nratio = fastest peer's time / CUDA's time; "
                    "first = compilation and first launch, in ms\n\n%-18s",
                    "workload");
        for (auto& runtime : runtimes_) std::printf("%10s", runtime->name.c_str());
        std::printf("%8s", "ratio");
        for (auto& runtime : runtimes_) std::printf("%15s", ("first " + runtime->name).c_str());
        std::printf("\n");
    }

    void run_launch_overheads() {
        Job job;
        job.launch("empty", {1}, {32});
        run_row("launch+sync", "empty", job, launch_one_by_one, "us", 1e6 / kLatencyLaunches);
        run_row("queued launch", "empty", job, launch_queued, "us", 1e6 / kQueuedLaunches);
    }

    void run_workload(const Workload& workload) {
        Job job;
        Random random(kSeed);
        workload.describe(job, random);
        if (auto ratio = run_row(workload.name, workload.name, job, launch_once, "ms", 1e3))
            ratios_.emplace_back(*ratio, workload.name);
    }

    void print_summary() const {
        if (failures_ > 0) {
            std::printf("geomean n/a worst n/a (%d wrong or failed)\n", failures_);
        } else if (ratios_.empty()) {
            std::printf("geomean n/a worst n/a (needs both libcuda.so.1 and a peer)\n");
        } else {
            double log_sum = 0;
            for (auto& [ratio, name] : ratios_) log_sum += std::log(ratio);
            auto& [worst, worst_name] = *std::min_element(ratios_.begin(), ratios_.end());
            std::printf("geomean %.3f worst %.3f (%s; workloads: %zu, peers: %zu)\n",
                        std::exp(log_sum / ratios_.size()), worst, worst_name.c_str(),
                        ratios_.size(), runtimes_.size() - 1);
        }
    }

    bool all_correct() const { return failures_ == 0; }

private:
    std::vector<Result> measure(const std::string& row, const std::string& kernel_file,
                                const Job& job, Action action) {
        std::vector<Entrant> entrants;
        for (auto& runtime : runtimes_) {
            wait_until_idle();
            entrants.emplace_back(*runtime, job, row).start(kernel_dir_ + "/" + kernel_file);
        }

        auto wants_more = [&](const Entrant& entrant) { return entrant.wants_more(budget_); };
        for (size_t round = 0; std::any_of(entrants.begin(), entrants.end(), wants_more); round++) {
            for (size_t turn = 0; turn < entrants.size(); turn++) {
                Entrant& entrant = entrants[(round + turn) % entrants.size()];
                if (!wants_more(entrant)) continue;
                wait_until_idle();
                entrant.repeat(action);
            }
        }

        std::vector<Result> results;
        for (const Entrant& entrant : entrants) results.push_back(entrant.result());
        return results;
    }

    std::optional<double> ratio_of(const std::vector<Result>& results) const {
        double cuda = INFINITY, peer = INFINITY;
        for (size_t i = 0; i < results.size(); i++) {
            double& best = runtimes_[i]->is_cuda ? cuda : peer;
            if (!results[i].failure) best = std::min(best, results[i].best);
        }
        if (std::isinf(cuda) || std::isinf(peer)) return std::nullopt;
        return peer / cuda;
    }

    // Prints times multiplied by `scale`, which converts seconds per repetition to `unit`.
    std::optional<double> run_row(const std::string& row, const std::string& kernel_file,
                                  const Job& job, Action action, const char* unit, double scale) {
        std::vector<Result> results = measure(row, kernel_file, job, action);
        std::optional<double> ratio = ratio_of(results);

        std::printf("%-15s %s", row.c_str(), unit);
        for (const Result& result : results) {
            if (result.failure) {
                std::printf("%10s", result.failure);
                failures_++;
            } else {
                std::printf("%10.2f", result.best * scale);
            }
        }
        if (ratio)
            std::printf("%8.2f", *ratio);
        else
            std::printf("%8s", "-");
        for (const Result& result : results) std::printf("%15.1f", result.first * 1e3);
        std::printf("\n");
        record(row, unit, scale, results);
        return ratio;
    }

    // Appends the row to the file that RACE_RESULTS names, with a line for each runtime.
    void record(const std::string& row, const char* unit, double scale,
                const std::vector<Result>& results) const {
        const char* path = std::getenv("RACE_RESULTS");
        if (!path) return;
        std::ofstream file(path, std::ios::app);
        for (size_t i = 0; i < results.size(); i++)
            if (!results[i].failure)
                file << row << '\t' << runtimes_[i]->name << '\t' << results[i].best * scale << '\t'
                     << unit << '\t' << results[i].first * 1e3 << '\n';
        if (!file.flush()) throw std::runtime_error(std::string("cannot write ") + path);
    }

    std::string kernel_dir_;
    double budget_;
    Runtimes runtimes_;
    std::vector<std::pair<double, std::string>> ratios_;
    int failures_ = 0;
};

double setting(const std::string& name, double least, double fallback) {
    const char* text = std::getenv(name.c_str());
    if (!text) return fallback;
    char* end = nullptr;
    double value = std::strtod(text, &end);
    if (end == text || *end || !std::isfinite(value) || value < least)
        throw std::runtime_error(name + " must be a number from " + std::to_string(int(least)));
    return value;
}

bool run(const std::string& kernel_dir, const std::string& filter) {
    auto selects = [&](const std::string& name) { return name.find(filter) != name.npos; };
    std::vector<Workload> selected;
    for (const Workload& workload : workloads())
        if (selects(workload.name)) selected.push_back(workload);
    if (selected.empty() && !selects("launch"))
        throw std::runtime_error("no workload's name contains \"" + filter + "\"");

    Against against = workloads().front().against;
    for (const Workload& workload : workloads())
        if (workload.against != against)
            throw std::runtime_error("a set cannot mix WORKLOAD and WORKLOAD_AGAINST_CPP");
    Runtimes runtimes;
    add_cuda(runtimes);
    against == Against::Cpp ? add_cpp(runtimes) : add_opencl(runtimes);
    if (runtimes.empty()) throw std::runtime_error("no libcuda.so.1 and no OpenCL CPU platform");

    Race race(kernel_dir, setting("RACE_SECONDS", 0, kDefaultBudget), std::move(runtimes));
    race.print_header();
    // These go first so that they, and no workload, pay for starting each compiler.
    bool is_shrunk = setting("RACE_SHRINK", 1, 1) > 1;
    if (selects("launch") && against == Against::OpenCl && !is_shrunk) race.run_launch_overheads();
    for (const Workload& workload : selected) race.run_workload(workload);
    race.print_summary();
    return race.all_correct();
}

} // namespace

int shrunk(int size, int dimensions, int unit) {
    double units = size / unit / std::pow(setting("RACE_SHRINK", 1, 1), 1.0 / dimensions);
    return unit * int(std::ceil(units));
}

bool register_workload(const char* name, Describe describe, Against against) {
    workloads().push_back({name, describe, against});
    return true;
}

std::string Job::describe_mismatch(size_t index, double got, double expected) {
    char text[128];
    std::snprintf(text, sizeof text, "element %zu is %.17g, expected %.17g", index, got, expected);
    return text;
}

} // namespace race

int main(int argc, char** argv) {
    if (argc < 2 || argc > 3) {
        std::fprintf(stderr, "usage: race KERNEL_DIR [FILTER]\n");
        return 2;
    }
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        return race::run(argv[1], argc > 2 ? argv[2] : "") ? 0 : 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "race: %s\n", error.what());
        return 2;
    }
}
