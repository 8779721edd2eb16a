#include "unmix/kernels/survey.h"

#include "unmix/base/simd.h"
#include "unmix/data/layout.h"
#include "unmix/data/tile.h"

namespace unmix {
namespace {

// Sums about each column's first value, so that a large mean costs no digits.
class BlockSurvey {
 public:
  explicit BlockSurvey(const Data& data) : data_(data) {}

  Survey run(Range block) {
    sums_.setZero(4, padded(data_.cells.columns()) | kPad);
    sums_.row(kFirst).setConstant(kNaN);
    Survey result(data_.cells.columns());
    const Partition tiles = tiles_of(block);
    for (Index t = 0; t < tiles.count(); ++t) {
      std::fill_n(has_cells_, kTileRows, false);
      data_.cells.is_listed() ? add_listed(tiles[t]) : add_dense(tiles[t]);
      for (Index r = 0; r < tiles[t].size(); ++r)
        if (has_cells_[r]) result.rows += data_.weight(tiles[t].begin + r);
    }
    for (Index d = 0; d < result.columns(); ++d) {
      if (sums_(kCount, d) == 0) continue;
      const double offset = sums_(kSum, d) / sums_(kCount, d);
      if (!std::isfinite(sums_(kSquares, d))) throw InfiniteCell();
      result.count[d] = sums_(kCount, d);
      result.mean[d] = sums_(kFirst, d) + offset;
      result.squares[d] = std::max(sums_(kSquares, d) - offset * sums_(kSum, d), 0.0);
    }
    return result;
  }

 private:
  enum { kFirst, kCount, kSum, kSquares };

  // Adds kLanes cells from `column` on, and returns where they are not gaps.
  static Vec add(Rows sums, Index column, Vec x, Vec weight) {
    const Vec present = is_number(x), known = Vec::load(sums[kFirst] + column);
    const Vec first = select(is_number(known), known, x);
    const Vec offset = present & (x - first), weighted = weight * offset;
    first.store(sums[kFirst] + column);
    (Vec::load(sums[kCount] + column) + (present & weight)).store(sums[kCount] + column);
    (Vec::load(sums[kSum] + column) + weighted).store(sums[kSum] + column);
    fma(weighted, offset, Vec::load(sums[kSquares] + column)).store(sums[kSquares] + column);
    return present;
  }

  void add_dense(Range rows) {
    const Partition panels = panels_of(data_.cells);
    const Index stride = padded(panels.step) | kPad;
    for (Index p = 0; p < panels.count(); ++p) {
      const Index width = panels[p].size();
      const Rows sums = Rows(sums_).from(0, panels[p].begin);
      const Rows scratch{at_least(scratch_, rows.size() * stride), stride};
      data_.cells.read_rows(
          rows, panels[p], scratch, [&](Index r, const double* row, const double* later) {
            const double weight = data_.weight(rows.begin + r);
            if (weight == 0) return;
            unsigned present = 0;
            for (Index c = 0; c < width; c += kLanes) {
              __builtin_prefetch(later + c);
              present |= bits(add(sums, c, load_first(row + c, width - c, kNaN), weight));
            }
            has_cells_[r] |= present != 0;
          });
    }
  }

  void add_listed(Range rows) {
    for_each_row(data_.cells, rows, [&](Index row, const Index* columns, const double* x, Index n) {
      has_cells_[row - rows.begin] = n > 0;
      for (Index e = 0; e < n && data_.weight(row) > 0; ++e) {
        double lanes[kLanes];
        std::fill_n(lanes, kLanes, kNaN);
        lanes[columns[e] % kLanes] = x[e];
        add(sums_, columns[e] / kLanes * kLanes, Vec::load(lanes), data_.weight(row));
      }
      return true;
    });
  }

  const Data& data_;
  Matrix sums_;
  Vector scratch_;
  bool has_cells_[kTileRows];
};

}  // namespace

Survey::Survey(Index columns) : count(Vector::Zero(columns)), mean(count), squares(count) {}

void Survey::merge(const Survey& other) {
  rows += other.rows;
  has_errors |= other.has_errors;
  for (Index d = 0; d < columns(); ++d) {
    if (other.count[d] == 0) continue;
    const double apart = other.mean[d] - mean[d];
    const double share = other.count[d] / (count[d] + other.count[d]);
    squares[d] += other.squares[d] + count[d] * share * apart * apart;
    mean[d] += share * apart;
    count[d] += other.count[d];
  }
}

bool Survey::is_complete() const {
  for (Index d = 0; d < columns(); ++d)
    if (count[d] > 0 && has_gaps(d)) return false;
  return true;
}

Vector Survey::squares_about(const Vector& center) const {
  return squares + count.cwiseProduct((mean - center).cwiseAbs2());
}

Survey survey(const Data& data, Workers& workers) {
  if (const Source* stored = data.cells.without_zeros()) {
    Survey total = survey({*stored, data.errors, data.row_weights}, workers),
           zeros(total.columns());
    total.rows = 0;
    for (Index r = 0; r < stored->rows(); ++r) total.rows += data.weight(r);
    // Weights summed in another order must not leave a trace of zeros in a full column.
    const auto unstored = total.rows - total.count.array();
    zeros.count = (unstored > 1e-11 * total.rows).select(unstored, 0);
    total.merge(zeros);
    return total;
  }
  const Partition blocks = blocks_of(data.cells);
  PerThread<BlockSurvey> kernels(workers, [&] { return BlockSurvey(data); });
  std::vector<Survey> parts(workers.size());
  Survey total(data.cells.columns());
  workers.for_each_merged(
      blocks.count(), [&](Index b, int thread) { parts[thread] = kernels[thread].run(blocks[b]); },
      [&](int thread) { total.merge(parts[thread]); });
  if (!total.squares.allFinite()) throw InfiniteCell();
  total.has_errors = data.errors != nullptr;
  return total;
}

}  // namespace unmix
