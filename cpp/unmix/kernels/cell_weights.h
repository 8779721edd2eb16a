// The weights u of a tile's cells, for when they are more than "observed or not".
#pragma once

#include "unmix/base/simd.h"
#include "unmix/kernels/columns.h"
#include "unmix/noise/noise.h"

namespace unmix {

// The extended E[z] and packed E[z z'] of a tile's rows, as padded row tables.
struct RowMoments {
  Matrix mean, second;
};

// Sets each cell's prediction and its variance, in the units of the tile.
void predict_cells(const Tile& tile, const Columns& columns, const RowMoments& rows,
                   double* prediction, double* variance);

class CellWeights {
 public:
  CellWeights(const Data& data, const Columns& columns, const Noise& noise)
      : data_(data), columns_(columns), noise_(noise) {}

  // If not, every observed cell has u = 1 and nothing below is needed.
  bool vary() const { return noise_.is_robust() || data_.errors; }

  // Sets u for the loaded tile: from its misfit under `rows` if the noise is robust.
  void weigh(Tile& tile, const RowMoments& rows);

  // Lowers u further for the noise model's WildCells. Returns their u, with zeros for the other
  // cells; or null if there are none.
  const double* tame_wild_cells(const Tile& tile);

  // Sets the misfit alone.
  void measure(const Tile& tile, const RowMoments& rows);

  const double* u() const { return u_.data(); }
  const double* weighted_values() const { return weighted_values_.data(); }
  const double* misfit() const { return misfit_.data(); }

  // The flat array of cell(e), for each Vec of cells at e. It lasts until the next call.
  template <class Cell>
  const double* map(const Tile& tile, Cell cell) {
    double* out = at_least(scratch_, tile.size());
    for (Index e = 0; e < tile.size(); e += kLanes) cell(e).store(out + e);
    return out;
  }

 private:
  const Data& data_;
  const Columns& columns_;
  const Noise& noise_;
  Vector u_, weighted_values_, misfit_, wild_u_, scratch_;
};

}  // namespace unmix
