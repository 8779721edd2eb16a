// Prints one core's rates, in doubles a second: multiply-adds in registers, and additions of values
// read from memory.
#include <chrono>
#include <cstdio>

#include "unmix/base/simd.h"

using namespace unmix;

constexpr int kChains = 12;  // enough to hide latency, and few enough for 16 registers

// The best of several runs of step(i) on each chain, in doubles a second.
template <class Step>
double rate(Index steps, Step step) {
  double best = 0;
  for (int run = 0; run < 7; ++run) {
    Vec chains[kChains];
    for (int c = 0; c < kChains; ++c) chains[c] = c + run;
    const auto start = std::chrono::steady_clock::now();

    for (Index i = 0; i < steps; ++i)
      for (int c = 0; c < kChains; ++c) chains[c] = step(chains[c], (i * kChains + c) * kLanes);
    volatile double kept = 0;
    for (const Vec chain : chains) kept = kept + sum(chain);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, double(steps) * kChains * kLanes / time.count());
  }
  return best;
}

double read_rate(Index bytes) {
  const Vector values = Vector::Ones(bytes / 8);
  return rate(values.size() / (kChains * kLanes),
              [data = values.data()](Vec total, Index at) { return total + Vec::load(data + at); });
}

int main() {
  volatile double opaque = 0.5;
  const Vec half = opaque;
  const double multiply_adds = rate(1 << 22, [=](Vec x, Index) { return fma(x, half, half); });
  std::printf("%g %g\n", multiply_adds, read_rate(1 << 29));
}
