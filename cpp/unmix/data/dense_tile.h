// A tile held as a rectangle, with a bit for each cell that says whether it was observed.
#pragma once

#include "unmix/base/products.h"
#include "unmix/base/simd.h"
#include "unmix/data/tile.h"

namespace unmix {

class DenseTile final : public Tile {
 public:
  DenseTile(const Source& source, const Scaling& scaling) : Tile(source, scaling) {}

  // Cell (r, c) of a flat array is at r * stride() + c.
  Index stride() const { return stride_; }

  const double* observed() override;
  void load_error_variances(const Source& errors, double* cells) override;
  void add_to_rows(const double* cells, ConstRows table, Index width, Rows out) const override;
  void add_to_columns(const double* cells, ConstRows table, Index width, Rows out) const override;
  void add_observed_to_rows(ConstRows table, const double* total, Index width, Rows out) override;
  void add_observed_to_columns(ConstRows table, const double* total, Index width,
                               Rows out) override;
  void products(ConstRows table, const Factors& factors, Index depth, double* cells) const override;
  void sum_rows(const double* cells, double* out) const override;
  void sum_row_logs(const double* cells, double* out) const override;
  void sum_columns(const double* cells, const double* weights, double* out) const override;

 private:
  void read() override;
  Vec standardize(Index r, const double* row, const double* later);

  enum class Listing { kNothing, kGaps, kObserved };

  // Lists each row's gaps if they are the minority and may be subtracted, else its observed cells.
  // Columns that are absent from the whole tile, as in an outage, are in neither list.
  Lists list_by_row(bool may_subtract);

  Index stride_ = 0;
  Index groups_ = 0;  // of kPad columns: one byte of bits
  bool gaps_are_fewer_ = false;
  bool observed_is_current_ = false;
  Listing listing_ = Listing::kNothing;
  std::vector<std::uint8_t> observed_bits_;               // for each row
  std::vector<std::uint8_t> active_bits_, present_bits_;  // not ignored; observed in some row
  std::vector<std::uint16_t> row_entries_, column_entries_;
  std::vector<std::int32_t> row_sizes_, column_sizes_;
};

}  // namespace unmix
