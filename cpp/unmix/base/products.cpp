#include "unmix/base/products.h"

#include <type_traits>

#include "unmix/base/simd.h"

namespace unmix {
namespace {

// Accumulators must stay in registers: AVX-512 has 32, the narrower x86 sets 16.
constexpr int kBlockRows = kLanes == 8 ? 8 : 4;
constexpr int kBlockVecs = 3;
constexpr int kListVecs = 9;

// Calls f with `n`, between 1 and Most, as a compile-time constant.
template <int Most, class F>
void with_constant(Index n, F f) {
  if constexpr (Most > 1) {
    if (n < Most) return with_constant<Most - 1>(n, f);
  }
  f(std::integral_constant<int, Most>{});
}

template <int NRows, int NVecs, bool Transposed>
void product_block(ConstRows a, ConstRows b, Index depth, Rows out) {
  Vec sums[NRows][NVecs];
  for (int i = 0; i < NRows; ++i)
    for (int v = 0; v < NVecs; ++v) sums[i][v] = 0.0;
  for (Index j = 0; j < depth; ++j) {
    Vec right[NVecs];
    for (int v = 0; v < NVecs; ++v) right[v] = Vec::load(b[j] + v * kLanes);
    for (int i = 0; i < NRows; ++i) {
      const Vec left = Transposed ? a[j][i] : a[i][j];
      for (int v = 0; v < NVecs; ++v) sums[i][v] = fma(left, right[v], sums[i][v]);
    }
  }
  for (int i = 0; i < NRows; ++i)
    for (int v = 0; v < NVecs; ++v)
      (Vec::load(out[i] + v * kLanes) + sums[i][v]).store(out[i] + v * kLanes);
}

template <bool Transposed>
void product(ConstRows a, ConstRows b, Index count, Index depth, Index width, Rows out) {
  const Partition strips = Partition::even({0, ceil_div(width, kLanes)}, kBlockVecs);
  for (Index s = 0; s < strips.count(); ++s) {
    const Index column = strips[s].begin * kLanes;
    with_constant<kBlockVecs>(strips[s].size(), [&](auto vecs) {
      Index i = 0;
      const auto run = [&](auto rows) {
        for (; i + rows <= count; i += rows)
          product_block<decltype(rows)::value, decltype(vecs)::value, Transposed>(
              Transposed ? a.from(0, i) : a.from(i), b.from(0, column), depth, out.from(i, column));
      };
      run(std::integral_constant<int, kBlockRows>{});
      run(std::integral_constant<int, 2>{});
      run(std::integral_constant<int, 1>{});
    });
  }
}

template <int NVecs>
void listed_strip(const Lists& lists, ConstRows table, const double* total, Rows out) {
  for (Index i = 0; i < lists.count; ++i) {
    if (lists.sizes[i] == Lists::kSkipped) continue;
    const std::uint16_t* entries = lists.entries + i * lists.stride;
    Vec sums[NVecs];
    for (int v = 0; v < NVecs; ++v) sums[v] = 0.0;
    for (Index e = 0, size = lists.sizes[i]; e < size; ++e) {
      const double* row = table[entries[e]];
      for (int v = 0; v < NVecs; ++v) sums[v] += Vec::load(row + v * kLanes);
    }
    double* target = out[i];
    if (total)
      for (int v = 0; v < NVecs; ++v) sums[v] = Vec::load(total + v * kLanes) - sums[v];
    for (int v = 0; v < NVecs; ++v)
      (Vec::load(target + v * kLanes) + sums[v]).store(target + v * kLanes);
  }
}

}  // namespace

void add_product(ConstRows a, ConstRows b, Index count, Index depth, Index width, Rows out) {
  product<false>(a, b, count, depth, width, out);
}

void add_transposed_product(ConstRows a, ConstRows b, Index count, Index depth, Index width,
                            Rows out) {
  product<true>(a, b, count, depth, width, out);
}

void add_listed(const Lists& lists, ConstRows table, const double* total, Index width, Rows out) {
  const Partition strips = Partition::even({0, ceil_div(width, kLanes)}, kListVecs);
  for (Index s = 0; s < strips.count(); ++s) {
    const Index column = strips[s].begin * kLanes;
    with_constant<kListVecs>(strips[s].size(), [&](auto vecs) {
      listed_strip<decltype(vecs)::value>(lists, table.from(0, column),
                                          total ? total + column : nullptr, out.from(0, column));
    });
  }
}

}  // namespace unmix
