#include "unmix/base/parallel.h"

#include <exception>
#include <stdexcept>

namespace unmix {
namespace {

using Clock = std::chrono::steady_clock;

// Jobs follow each other within microseconds, and waking a sleeping thread takes longer.
constexpr auto kSpin = std::chrono::milliseconds(1);
constexpr auto kPollInterval = std::chrono::milliseconds(50);

constexpr std::uint64_t kHighHalf = std::uint64_t{1} << 32;

struct Abandoned {};

}  // namespace

struct Workers::Job {
  int threads;
  const std::function<void(Index, int)>& task;
  std::exception_ptr error{};
};

std::optional<Index> Workers::Share::take(bool from_front) {
  for (std::uint64_t left = indices; left % kHighHalf < left / kHighHalf;)
    if (indices.compare_exchange_weak(left, from_front ? left + 1 : left - kHighHalf))
      return from_front ? left % kHighHalf : left / kHighHalf - 1;
  return {};
}

Workers::Workers(int threads, std::function<void()> poll)
    : size_(std::max(threads, 1)), poll_(std::move(poll)), shares_(size_) {}

Workers::~Workers() {
  closing_ = true;
  announce();
  for (auto& thread : threads_) thread.join();
}

void Workers::announce() {
  ++generation_;
  if (asleep_ == 0) return;
  std::lock_guard lock(mutex_);
  wake_.notify_all();
}

void Workers::checkpoint(int thread) {
  if (failed_) throw Abandoned{};
  if (thread != 0 || !poll_ || Clock::now() - last_poll_ < kPollInterval) return;
  poll_();
  last_poll_ = Clock::now();
}

void Workers::run(Job& job, int thread) {
  try {
    for (int i = 0; i < job.threads; ++i) {
      while (const auto index = shares_[(thread + i) % job.threads].take(i == 0)) {
        checkpoint(thread);
        job.task(*index, thread);
      }
    }
    for (const auto start = Clock::now(); thread == 0 && busy_ != 0; std::this_thread::yield()) {
      checkpoint(0);
      if (Clock::now() - start > kSpin) std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  } catch (...) {
    if (!failed_.exchange(true)) job.error = std::current_exception();
  }
}

void Workers::serve(int thread) {
  for (long seen = 0;;) {
    for (const auto start = Clock::now(); generation_ == seen; std::this_thread::yield()) {
      if (Clock::now() - start < kSpin) continue;
      std::unique_lock lock(mutex_);
      ++asleep_;
      wake_.wait(lock, [&] { return generation_ != seen; });
      --asleep_;
    }
    seen = generation_;
    if (closing_) return;
    // A job outlives every thread that was busy before it was withdrawn.
    ++busy_;
    if (Job* job = job_; job && thread < job->threads) run(*job, thread);
    --busy_;
  }
}

Index Workers::most_partial_sums(Index count) const {
  return std::min(count, size_ * (1 + Index(std::log2(double(ceil_div(count, size_))))));
}

void Workers::for_each(Index count, const std::function<void(Index, int)>& task) {
  if (std::uint64_t(count) >= kHighHalf) throw std::length_error("There are too many tasks.");
  Job job{int(std::min<Index>(size_, count)), task};
  for (int thread = 0; thread < job.threads; ++thread)
    shares_[thread].indices = std::uint64_t(thread * count / job.threads) +
                              std::uint64_t((thread + 1) * count / job.threads) * kHighHalf;
  for (int thread = int(threads_.size()) + 1; thread < job.threads; ++thread)
    threads_.emplace_back([this, thread] { serve(thread); });
  if (job.threads > 1) {
    job_ = &job;
    announce();
  }
  run(job, 0);
  job_ = nullptr;
  while (busy_ != 0) std::this_thread::yield();
  if (failed_.exchange(false)) std::rethrow_exception(job.error);
}

}  // namespace unmix
