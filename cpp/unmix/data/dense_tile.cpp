#include "unmix/data/dense_tile.h"

#include <cstring>
#include <functional>

#include "unmix/base/lane_algebra.h"

namespace unmix {
namespace {

// What each byte of bits stands for, so that no loop branches on a single cell.
struct ByteTables {
  std::uint16_t positions[256][kPad] = {};
  std::uint8_t count[256] = {};
  double ones[16][4] = {};

  constexpr ByteTables() {
    for (int byte = 0; byte < 256; ++byte)
      for (int bit = 0; bit < kPad; ++bit)
        if (byte >> bit & 1) positions[byte][count[byte]++] = std::uint16_t(bit);
    for (int nibble = 0; nibble < 16; ++nibble)
      for (int bit = 0; bit < 4; ++bit) ones[nibble][bit] = nibble >> bit & 1;
  }
};
constexpr ByteTables kBytes;

Index count_bits(const std::uint8_t* bytes, Index size) {
  Index count = 0, at = 0;
  for (std::uint64_t word; at + 8 <= size; at += 8) {
    std::memcpy(&word, bytes + at, sizeof word);
    count += __builtin_popcountll(word);
  }
  for (; at < size; ++at) count += kBytes.count[bytes[at]];
  return count;
}

}  // namespace

void DenseTile::read() {
  const Index count = rows_.size(), width = columns_.size();
  groups_ = ceil_div(width, kPad);
  stride_ = padded(width) | kPad;  // an odd count of cache lines spreads rows over the cache's sets
  size_ = count * stride_;
  listing_ = Listing::kNothing;
  observed_is_current_ = false;
  observed_in_row_.resize(count);
  observed_bits_.resize(count * groups_);

  const double* gain = scaling_.gain.data() + columns_.begin;
  active_bits_.assign(groups_, 0);
  for (Index c = 0; c < width; c += kLanes)
    active_bits_[c / kPad] |= std::uint8_t(bits(0.0 < Vec::load(gain + c)) << c % kPad);

  const Rows values{at_least(values_, size_), stride_};
  Vec poison = 0.0;  // turns NaN at an infinite cell
  source_.read_rows(rows_, columns_, values, [&](Index r, const double* row, const double* later) {
    const Vec total = standardize(r, row, later);
    poison = fma(total * total, 0.0, poison);
  });
  if (!all(is_number(poison))) throw InfiniteCell();

  present_bits_.assign(groups_, 0);
  Index observed = 0;
  for (Index r = 0; r < count; ++r) {
    observed += observed_in_row_[r] = count_bits(observed_bits_.data() + r * groups_, groups_);
    std::transform(present_bits_.begin(), present_bits_.end(), observed_bits_.begin() + r * groups_,
                   present_bits_.begin(), std::bit_or<>());
  }
  has_gaps_ = observed < count * count_bits(active_bits_.data(), groups_);
  gaps_are_fewer_ = 2 * observed >= count * count_bits(present_bits_.data(), groups_);
}

// Returns the sum of the row's values.
Vec DenseTile::standardize(Index r, const double* row, const double* later) {
  const Index width = columns_.size(), groups = groups_;
  const double* center = scaling_.center.data() + columns_.begin;
  const double* gain = scaling_.gain.data() + columns_.begin;
  const std::uint8_t* active = active_bits_.data();
  std::uint8_t* row_bits = observed_bits_.data() + r * groups;
  double* values = values_.data() + r * stride_;
  Vec total = 0.0;
  const auto load_group = [&](Index g, auto read) {
    unsigned set = 0;
    for (Index lane = 0; lane < kPad; lane += kLanes) {
      const Index c = g * kPad + lane;
      const Vec x = read(c), present = is_number(x);
      const Vec value = present & ((x - Vec::load(center + c)) * Vec::load(gain + c));
      value.store(values + c);
      total += value;
      set |= bits(present) << lane;
    }
    row_bits[g] = std::uint8_t(set & active[g]);
  };
  for (Index g = 0; g < width / kPad; ++g) {
    __builtin_prefetch(later + g * kPad);
    load_group(g, [&](Index c) { return Vec::load(row + c); });
  }
  if (width % kPad) load_group(groups - 1, [&](Index c) { return load_first(row + c, width - c); });
  if (stride_ > groups * kPad) std::fill_n(values + groups * kPad, kPad, 0.0);
  return total;
}

const double* DenseTile::observed() {
  if (observed_is_current_) return observed_.data();
  const Rows cells{at_least(observed_, size_), stride_};
  for (Index r = 0; r < rows_.size(); ++r) {
    for (Index g = 0; g < groups_; ++g) {
      const unsigned set = observed_bits_[r * groups_ + g];
      std::memcpy(cells[r] + g * kPad, kBytes.ones[set & 15], sizeof kBytes.ones[0]);
      std::memcpy(cells[r] + g * kPad + 4, kBytes.ones[set >> 4], sizeof kBytes.ones[0]);
    }
    std::fill(cells[r] + groups_ * kPad, cells[r + 1], 0.0);
  }
  observed_is_current_ = true;
  return observed_.data();
}

void DenseTile::load_error_variances(const Source& errors, double* cells) {
  const Rows out{cells, stride_};
  const ConstRows given = errors.read(rows_, columns_, out), seen{observed(), stride_};
  for (Index r = 0; r < rows_.size(); ++r)
    for (Index c = 0; c < stride_; ++c)
      out[r][c] = seen[r][c] ? error_variance(given[r][c], rows_.begin + r, columns_.begin + c) : 0;
}

Lists DenseTile::list_by_row(bool may_subtract) {
  const Listing wanted = may_subtract && gaps_are_fewer_ ? Listing::kGaps : Listing::kObserved;
  const Index groups = groups_, stride = (groups + 1) * kPad;
  if (listing_ != wanted) {
    listing_ = wanted;
    row_entries_.resize(rows_.size() * stride);
    row_sizes_.resize(rows_.size());
    const std::uint8_t* present = present_bits_.data();
    const unsigned flip = wanted == Listing::kGaps ? 0xFF : 0;
    for (Index r = 0; r < rows_.size(); ++r) {
      const std::uint8_t* row_bits = observed_bits_.data() + r * groups;
      std::uint16_t* const first = row_entries_.data() + r * stride;
      std::uint16_t* next = first;
      for (Index g = 0; g < groups; ++g) {
        const unsigned set = (row_bits[g] ^ flip) & present[g];
        // All eight slots are written, four to a word; the unused ones are overwritten next.
        std::uint64_t words[2];
        std::memcpy(words, kBytes.positions[set], sizeof words);
        for (auto& word : words) word += std::uint64_t(g * kPad) * 0x0001000100010001u;
        std::memcpy(next, words, sizeof words);
        next += kBytes.count[set];
      }
      row_sizes_[r] = std::int32_t(next - first);
    }
  }
  return {row_entries_.data(), row_sizes_.data(), rows_.size(), stride};
}

void DenseTile::add_observed_to_rows(ConstRows table, const double* total, Index width, Rows out) {
  const Lists lists = list_by_row(total != nullptr);
  table = table.from(columns_.begin);
  if (listing_ != Listing::kGaps) return add_listed(lists, table, nullptr, width, out);

  // The columns that are absent from the whole tile are taken from the total just once.
  column_entries_.clear();
  for (Index g = 0; g < groups_; ++g) {
    const unsigned set = active_bits_[g] & ~present_bits_[g];
    for (Index e = 0; e < kBytes.count[set]; ++e)
      column_entries_.push_back(std::uint16_t(g * kPad + kBytes.positions[set][e]));
  }
  const auto absent = std::int32_t(column_entries_.size());
  Vector rest = Vector::Zero(padded(width));
  add_listed({column_entries_.data(), &absent, 1, 0}, table, total, width, {rest.data(), 0});
  add_listed(lists, table, rest.data(), width, out);
}

void DenseTile::add_observed_to_columns(ConstRows table, const double* total, Index width,
                                        Rows out) {
  const Lists by_row = list_by_row(total != nullptr);
  const Index stride = rows_.size();
  column_entries_.resize(columns_.size() * stride);
  column_sizes_.resize(columns_.size());
  for (Index c = 0; c < columns_.size(); ++c)
    column_sizes_[c] = present_bits_[c / kPad] >> c % kPad & 1 ? 0 : Lists::kSkipped;
  std::uint16_t* entries = column_entries_.data();
  std::int32_t* sizes = column_sizes_.data();
  for (Index r = 0; r < by_row.count; ++r) {
    const std::uint16_t* row = by_row.entries + r * by_row.stride;
    for (Index e = 0, size = by_row.sizes[r]; e < size; ++e) {
      const Index c = row[e];
      entries[c * stride + sizes[c]++] = std::uint16_t(r);
    }
  }
  add_listed({entries, sizes, columns_.size(), stride}, table,
             listing_ == Listing::kGaps ? total : nullptr, width, out.from(columns_.begin));
}

void DenseTile::add_to_rows(const double* cells, ConstRows table, Index width, Rows out) const {
  add_product({cells, stride_}, table.from(columns_.begin), rows_.size(), columns_.size(), width,
              out);
}

void DenseTile::add_to_columns(const double* cells, ConstRows table, Index width, Rows out) const {
  add_transposed_product({cells, stride_}, table, columns_.size(), rows_.size(), width,
                         out.from(columns_.begin));
}

void DenseTile::products(ConstRows table, const Factors& factors, Index depth,
                         double* cells) const {
  std::fill_n(cells, size_, 0.0);
  add_product(table, ConstRows(factors.transposed).from(0, columns_.begin), rows_.size(), depth,
              columns_.size(), {cells, stride_});
}

void DenseTile::sum_rows(const double* cells, double* out) const {
  for (Index r = 0; r < rows_.size(); ++r) {
    Vec total = 0.0;
    for (Index c = 0; c < stride_; c += kLanes) total += Vec::load(cells + r * stride_ + c);
    out[r] += sum(total);
  }
}

void DenseTile::sum_row_logs(const double* cells, double* out) const {
  for (Index r = 0; r < rows_.size(); ++r) {
    LogProduct product;
    for (Index c = 0; c < groups_ * kPad; c += kLanes) {
      const Vec cell = Vec::load(cells + r * stride_ + c);
      product.multiply(select(0.0 < cell, max(cell, LogProduct::kLeastFactor), 1.0));
    }
    out[r] += sum(product.value());
  }
}

void DenseTile::sum_columns(const double* cells, const double* weights, double* out) const {
  add_product({weights, 0}, {cells, stride_}, 1, rows_.size(), columns_.size(),
              {out + columns_.begin, 0});
}

}  // namespace unmix
