// The one parallel-for. Threads live as long as their Workers, so nothing is left over to break
// after fork.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "unmix/base/types.h"

namespace unmix {

class Workers {
 public:
  // `poll` runs on the calling thread several times a second, and throws to abandon the work.
  explicit Workers(int threads, std::function<void()> poll = {});
  ~Workers();

  int size() const { return size_; }

  // Runs task(index, thread) for each index below `count`, starting them in order. The first
  // exception stops the rest and is rethrown here.
  void for_each(Index count, const std::function<void(Index, int)>& task);

  // Runs compute(index, thread) in parallel and merge(thread) after each, one at a time and in
  // order of index: sums then have the same bits at any thread count.
  void for_each_merged(Index count, const std::function<void(Index, int)>& compute,
                       const std::function<void(int)>& merge);

  // The sum of part(range) over the pieces, with the same bits at any thread count.
  Vector sum(Partition pieces, const std::function<Vector(Range)>& part);

  // Long tasks call this often, so that an interrupt or another task's failure ends them.
  void checkpoint(int thread);

 private:
  struct Job;
  void serve(int thread);
  void run(Job& job, int thread);
  template <class Condition>
  void wait_until(int thread, Condition done);

  const int size_;
  const std::function<void()> poll_;
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Job* job_ = nullptr;
  bool closing_ = false;
  std::atomic<long> generation_{0};
  std::atomic<int> busy_{0};
  std::atomic<bool> failed_{false};
};

// One T for each thread that turns out to need it.
template <class T>
class PerThread {
 public:
  PerThread(const Workers& workers, std::function<T()> make)
      : items_(workers.size()), make_(std::move(make)) {}

  T& operator[](int thread) {
    if (!items_[thread]) items_[thread].emplace(make_());
    return *items_[thread];
  }

 private:
  std::vector<std::optional<T>> items_;
  std::function<T()> make_;
};

}  // namespace unmix
