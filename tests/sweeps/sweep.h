// Makes a call as it is written, then once for each change of one argument, and prints what happens.
// A line is the call, the change, the code, and what a call that succeeded wrote, between tabs.
// The change `2=0` sets the third argument to 0, and `2+8=0` the word at byte 8 of its structure.
//
// Usage: PROGRAM [TEXT], for only the calls that have TEXT in them.
#pragma once

#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

// The arguments are evaluated anew for each trial.
#define SWEEP(function, ...) sweep::add(sweep::Reach::kAll, #function, #__VA_ARGS__, function, __VA_ARGS__)
// Leaves pointers alone, and keeps numbers small.
#define SWEEP_NEAR(function, ...) sweep::add(sweep::Reach::kNear, #function, #__VA_ARGS__, function, __VA_ARGS__)
// Changes nothing, and captures nothing.
#define PLAINLY(function, ...) sweep::add(sweep::Reach::kPlain, #function, #__VA_ARGS__, function, __VA_ARGS__)
// Changes nothing.
#define ONCE(function, ...) sweep::add(sweep::Reach::kNone, #function, #__VA_ARGS__, function, __VA_ARGS__)
#define add(reach, name, text, function, ...)                                       \
  calls.push_back({reach, sweep::variant + name, sweep::split(text), [=](sweep::Trial& trial) { \
                     sweep::bind(trial, function)(__VA_ARGS__);                     \
                   }})

// An argument that is not to be changed.
template <class T>
T fixed(T value) { return value; }

// An object that a trial makes when it is first asked for.
#define LAZY(Type, name, ...)                              \
  inline Type name() {                                     \
    static Type it;                                        \
    static long made_in = -1;                              \
    if (made_in != sweep::trials) {                        \
      made_in = sweep::trials, it = {};                    \
      __VA_ARGS__;                                         \
      sweep::note_handle(it);                              \
    }                                                      \
    return it;                                             \
  }

// For calls that a trial only builds on.
#define NEED(call) sweep::need(call, #call)

// Lists a program's calls. It runs before any trial, and must not call CUDA.
void list_calls();
// Runs once in each process that makes trials.
void start();

namespace sweep {

enum class Reach { kPlain, kNone, kNear, kAll };

struct Change {
  std::string name;
  std::function<void()> apply;
};

struct Trial {
  Reach reach;
  const std::vector<std::string>& arguments;
  std::vector<Change> changes;
  std::function<int()> call;
};

struct Call {
  Reach reach;
  std::string name;
  std::vector<std::string> arguments;
  std::function<void(Trial&)> prepare;
};

inline std::vector<Call> calls;
// Whether a spoilt capture ends the process. A library would report its error at a later call.
inline bool is_library;
// Goes before the names of the calls that are listed next.
inline std::string variant;
inline long trials;
// The stream that a trial "in a capture" captures.
inline cudaStream_t stream;

// What the running trial has made.
inline std::set<uintptr_t> handles;
inline std::map<uintptr_t, size_t> structs;
inline std::vector<std::function<std::string()>> effects;
inline std::vector<std::function<void()>> cleanups;
// Other places that an argument which points into one of these may point to instead.
inline std::map<std::string, char*> memories;
constexpr size_t kMemoryBytes = 1 << 16;

// The trial that a process is at. It outlives the process, which a trial may crash or spoil.
struct Progress {
  size_t call, change, changes;
  char line[512];
};
inline Progress* progress;
inline FILE* report;

[[noreturn]] inline void leave(const std::string& outcome) {
  fprintf(report, "%s\t%s\t\n", progress->line, outcome.c_str());
  fflush(report);
  _exit(3);
}

inline void need(int code, const char* call) {
  if (code) {
    fprintf(stderr, "%s gave %d\n", call, code);
    leave("unprepared");
  }
}

template <class T>
T note_handle(T it) {
  if constexpr (std::is_pointer_v<T> || std::is_same_v<T, unsigned long long>) handles.insert(uintptr_t(it));
  return it;
}

inline std::vector<std::string> split(const std::string& text) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (char letter : text) {
    depth += !!strchr("({", letter) - !!strchr(")}", letter);
    if (letter == ',' && !depth) parts.emplace_back();
    else if (letter != ' ') parts.back() += letter;
  }
  return parts;
}

inline bool is_in_memory(uintptr_t address) {
  for (auto& [name, start] : memories)
    if (address - uintptr_t(start) < kMemoryBytes) return true;
  return false;
}

template <class T>
void change_to(Trial& trial, const std::string& name, void* place, T value) {
  if (memcmp(place, &value, sizeof value))
    trial.changes.push_back({name, [=] { memcpy(place, &value, sizeof value); }});
}

template <class T>
void change_number(Trial& trial, const std::string& name, void* place, std::set<long> values) {
  // NVIDIA's driver takes some sizes of all ones, and then fills or copies without end.
  if (std::is_unsigned_v<T> && sizeof(T) == 8) values.erase(-1);
  for (long value : values) change_to(trial, name + "=" + std::to_string(value), place, T(value));
}

inline std::set<long> numbers_around(long now, Reach reach) {
  std::set<long> values = {-1, 0, 1, 2, 3, 4, now - 1, now + 1, now * 2};
  if (reach == Reach::kAll) values.insert({8, 16, 32, 128, 1025, 65537, 1 << 21});
  return values;
}

inline void change_pointer(Trial& trial, const std::string& name, void* place);

inline void change_fields(Trial& trial, const std::string& name, char* start, size_t bytes) {
  for (size_t at = 0; at + 4 <= bytes; at += 4) {
    const std::string field = name + "+" + std::to_string(at);
    uintptr_t wide = 0;
    if (at % 8 == 0 && at + 8 <= bytes) memcpy(&wide, start + at, 8);
    if (wide && (is_in_memory(wide) || handles.count(wide) || structs.count(wide))) {
      change_pointer(trial, field, start + at);
      at += 4;
      continue;
    }
    int now;
    memcpy(&now, start + at, 4);
    change_number<int>(trial, field, start + at, now ? numbers_around(now, trial.reach) : std::set<long>{1, 2, 3, 99});
  }
}

inline void change_pointer(Trial& trial, const std::string& name, void* place) {
  char* now;
  memcpy(&now, place, sizeof now);
  if (structs.count(uintptr_t(now))) change_fields(trial, name, now, structs[uintptr_t(now)]);
  if (trial.reach != Reach::kAll) return;
  change_to<void*>(trial, name + "=null", place, nullptr);
  if (!is_in_memory(uintptr_t(now))) return;
  for (int offset : {1, 4, 64}) change_to(trial, name + "=+" + std::to_string(offset), place, now + offset);
  for (auto& [kind, start] : memories) change_to(trial, name + "=" + kind, place, start);
}

template <class T>
void change_argument(Trial& trial, size_t index, T& argument) {
  if (trial.reach <= Reach::kNone || trial.arguments.at(index).rfind("fixed(", 0) == 0) return;
  const std::string name = std::to_string(index);
  if constexpr (std::is_pointer_v<T>) {
    change_pointer(trial, name, &argument);
  } else if constexpr (std::is_enum_v<T>) {
    change_number<T>(trial, name, &argument, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 14, 15, 99});
  } else if constexpr (std::is_floating_point_v<T>) {
    change_number<T>(trial, name, &argument, {-1, 0, 1, 2});
  } else if constexpr (std::is_integral_v<T>) {
    if (is_in_memory(argument) || handles.count(argument) && argument >> 16 >> 16) change_pointer(trial, name, &argument);
    else change_number<T>(trial, name, &argument, numbers_around(long(argument), trial.reach));
  } else {
    __builtin_clear_padding(&argument);
    change_fields(trial, name, reinterpret_cast<char*>(&argument), sizeof argument);
  }
}

template <class Code, class... Parameters>
auto bind(Trial& trial, Code (*function)(Parameters...)) {
  return [&trial, function](Parameters... given) {
    auto arguments = std::make_shared<std::tuple<Parameters...>>(given...);
    size_t index = 0;
    std::apply([&](auto&... each) { (change_argument(trial, index++, each), ...); }, *arguments);
    trial.call = [=] { return int(std::apply(function, *arguments)); };
  };
}

// Zeroed host memory that lasts for the trial.
template <class T>
T* scratch(size_t count = 1) {
  T* it = static_cast<T*>(calloc(count + 256, sizeof(T)));
  cleanups.push_back([=] { free(it); });
  return it;
}

// A structure or an array that the call reads. Each of its words is changed.
template <class T, class... More>
T* in(T first, More... more) {
  T all[] = {first, T(more)...};
  __builtin_clear_padding(&all);
  T* it = static_cast<T*>(memcpy(scratch<T>(1 + sizeof...(more)), all, sizeof all));
  structs[uintptr_t(it)] = sizeof all;
  return it;
}

// A result that is not compared.
struct any {
  template <class T>
  operator T*() const { return reinterpret_cast<T*>(scratch<char>(4096)); }
};

// A result that is compared, word by word.
struct out {
  size_t bytes = 0;

  template <class T>
  operator T*() const {
    size_t length = bytes;
    if constexpr (!std::is_void_v<T>) length = bytes ? bytes : sizeof(T);
    unsigned* words = scratch<unsigned>(1024);
    effects.push_back([=] {
      std::string text;
      for (size_t at = 0; at * 4 < length; ++at) {
        uintptr_t wide = 0;
        if (at % 2 == 0) memcpy(&wide, words + at, 8);
        if (wide && (handles.count(wide) || is_in_memory(wide))) text += std::to_string(at++ * 4) + ":pointer,";
        else if (words[at]) text += std::to_string(at * 4) + ":" + std::to_string(int(words[at])) + ",";
      }
      return "{" + text + "}";
    });
    return reinterpret_cast<T*>(words);
  }
};

// Runs trial number `progress->change` of a call: as written, in a capture, and then the changes.
inline void run_trial(const Call& call) {
  ++trials;
  Trial trial{call.reach, call.arguments, {}, {}};
  snprintf(progress->line, sizeof progress->line, "%s\t?", call.name.c_str());
  alarm(30);
  call.prepare(trial);
  const size_t number = progress->change;
  progress->changes = call.reach == Reach::kPlain ? 1 : 2 + trial.changes.size();
  const std::string name = number == 0 ? "-" : number == 1 ? "capture" : trial.changes[number - 2].name;
  snprintf(progress->line, sizeof progress->line, "%s\t%s", call.name.c_str(), name.c_str());
  NEED(cudaDeviceSynchronize());
  if (number == 1) NEED(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  if (number > 1) trial.changes[number - 2].apply();
  const int code = trial.call();
  cudaGraph_t graph = nullptr;
  const bool is_spoilt = number == 1 && cudaStreamEndCapture(stream, &graph);
  if (graph) cudaGraphDestroy(graph);
  std::string outcome = std::to_string(code) + (is_spoilt ? " spoilt" : ""), wrote;
  if (cudaDeviceSynchronize()) leave("fault");
  if (is_library && is_spoilt) leave(outcome);
  if (outcome == "0" && number != 1)
    for (auto& effect : effects) wrote += effect();
  for (; !cleanups.empty(); cleanups.pop_back()) cleanups.back()();
  handles.clear(), structs.clear(), effects.clear();
  cudaGetLastError();
  fprintf(report, "%s\t%s\t%s\n", progress->line, outcome.c_str(), wrote.c_str());
  fflush(report);
}

inline void advance() {
  if (++progress->change >= progress->changes) *progress = {progress->call + 1};
}

}  // namespace sweep

using sweep::any;
using sweep::in;
using sweep::out;

int main(int count, char** words) {
  using namespace sweep;
  list_calls();
  std::map<std::string, int> namesakes;
  for (Call& call : calls)
    if (const int number = ++namesakes[call.name]; number > 1) call.name += " #" + std::to_string(number);
  // Libraries print their complaints.
  report = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  progress = static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  while (progress->call < calls.size()) {
    if (fork() == 0) {
      if (cudaStreamCreate(&stream)) _exit(2);
      start();
      while (progress->call < calls.size()) {
        const Call& call = calls[progress->call];
        if (count < 2 || strstr(call.name.c_str(), words[1])) run_trial(call);
        advance();
      }
      _exit(0);
    }
    int status;
    wait(&status);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0) break;
    if (!*progress->line || WIFEXITED(status) && WEXITSTATUS(status) == 2) return 2;
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 3) {
      fprintf(report, "%s\t%s\t\n", progress->line, WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hang" : "crash");
      fflush(report);
    }
    advance();
  }
}
