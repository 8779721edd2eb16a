#include "unmix/base/parallel.h"

#include <exception>

namespace unmix {
namespace {

using Clock = std::chrono::steady_clock;

// Jobs follow each other within microseconds, and waking a sleeping thread takes longer.
constexpr auto kSpin = std::chrono::milliseconds(1);
constexpr auto kPollInterval = std::chrono::milliseconds(50);

struct Abandoned {};

}  // namespace

struct Workers::Job {
  Index count;
  const std::function<void(Index, int)>& task;
  std::atomic<Index> next{0};
  std::exception_ptr error{};
};

Workers::Workers(int threads, std::function<void()> poll)
    : size_(std::max(threads, 1)), poll_(std::move(poll)) {}

Workers::~Workers() {
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
    ++generation_;
  }
  wake_.notify_all();
  for (auto& thread : threads_) thread.join();
}

void Workers::checkpoint(int thread) {
  if (failed_) throw Abandoned{};
  if (thread != 0 || !poll_ || Clock::now() - last_poll_ < kPollInterval) return;
  poll_();
  last_poll_ = Clock::now();
}

template <class Condition>
void Workers::wait_until(int thread, Condition done) {
  const auto start = Clock::now();
  while (!done()) {
    checkpoint(thread);
    if (Clock::now() - start < kSpin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

void Workers::run(Job& job, int thread) {
  try {
    for (Index index; (index = job.next++) < job.count;) {
      checkpoint(thread);
      job.task(index, thread);
    }
    if (thread == 0) wait_until(0, [&] { return busy_ == 0; });
  } catch (...) {
    if (!failed_.exchange(true)) job.error = std::current_exception();
  }
}

void Workers::serve(int thread) {
  for (long seen = 0;;) {
    const auto start = Clock::now();
    while (generation_ == seen && Clock::now() - start < kSpin) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return generation_ != seen; });
    seen = generation_;
    if (closing_) return;
    if (!job_) continue;
    Job& job = *job_;
    ++busy_;
    lock.unlock();
    run(job, thread);
    --busy_;
  }
}

void Workers::for_each(Index count, const std::function<void(Index, int)>& task) {
  for (int thread = int(threads_.size()) + 1; thread < std::min<Index>(size_, count); ++thread)
    threads_.emplace_back([this, thread] { serve(thread); });

  Job job{count, task};
  if (count > 1) {
    std::lock_guard lock(mutex_);
    job_ = &job;
    ++generation_;
    wake_.notify_all();
  }
  run(job, 0);
  {
    std::lock_guard lock(mutex_);
    job_ = nullptr;
  }
  while (busy_ != 0) std::this_thread::yield();
  if (failed_.exchange(false)) std::rethrow_exception(job.error);
}

void Workers::for_each_merged(Index count, const std::function<void(Index, int)>& compute,
                              const std::function<void(int)>& merge) {
  std::atomic<Index> turn{0};
  for_each(count, [&](Index index, int thread) {
    compute(index, thread);
    wait_until(thread, [&] { return turn == index; });
    merge(thread);
    ++turn;
  });
}

Vector Workers::sum(Partition pieces, const std::function<Vector(Range)>& part) {
  std::vector<Vector> parts(pieces.count());
  for_each(pieces.count(), [&](Index p, int) { parts[p] = part(pieces[p]); });
  for (Index p = 1; p < pieces.count(); ++p) parts[0] += parts[p];
  return std::move(parts[0]);
}

}  // namespace unmix
