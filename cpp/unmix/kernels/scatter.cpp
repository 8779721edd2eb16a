#include "unmix/kernels/scatter.h"

#include "unmix/data/dense_tile.h"
#include "unmix/data/layout.h"

namespace unmix {
namespace {

// Sums add_tile(rows, thread, out) over the tiles.
Matrix sum_over_tiles(const Source& source, Index height, Index width, Workers& workers,
                      const std::function<void(Range, int, Matrix&)>& add_tile) {
  const Partition blocks = blocks_of(source);
  Matrix total = Matrix::Zero(height, padded(width));
  std::vector<Matrix> parts(workers.size());
  workers.for_each_merged(
      blocks.count(),
      [&](Index b, int thread) {
        parts[thread].setZero(total.rows(), total.cols());
        const Partition tiles = tiles_of(blocks[b]);
        for (Index t = 0; t < tiles.count(); ++t) {
          workers.checkpoint(thread);
          add_tile(tiles[t], thread, parts[thread]);
        }
      },
      [&](int thread) { total += parts[thread]; });
  return total;
}

void weigh_rows(const Data& data, Range rows, Matrix& table) {
  if (!data.row_weights) return;
  for (Index r = 0; r < rows.size(); ++r) table.row(r) *= data.weight(rows.begin + r);
}

Matrix whole_scatter(const Data& data, const Scaling& scaling, Workers& workers) {
  constexpr Index kStrip = 24;
  const Index columns = data.cells.columns();
  PerThread<DenseTile> tiles(workers, [&] { return DenseTile(data.cells, scaling); });
  const Matrix lower = sum_over_tiles(
      data.cells, columns, columns, workers, [&](Range rows, int thread, Matrix& out) {
        DenseTile& tile = tiles[thread];
        tile.load(rows, {0, columns});
        const ConstRows values{tile.values(), tile.stride()};
        Matrix weighted;
        if (data.row_weights) weighted = Matrix::Map(values.data, rows.size(), values.stride);
        weigh_rows(data, rows, weighted);
        const ConstRows right = data.row_weights ? ConstRows(weighted) : values;
        for (Index c = 0; c < columns; c += kStrip)
          add_transposed_product(values.from(0, c), right.from(0, c), columns - c, rows.size(),
                                 std::min(kStrip, columns - c), Rows(out).from(c, c));
      });
  return lower.leftCols(columns).selfadjointView<Eigen::Lower>();
}

// V Y'Y for Y = A - 1 offset', where A is what the tiles load.
Matrix scatter_product(const Data& data, const Scaling& scaling, const Vector& offset,
                       const Matrix& directions, Workers& workers) {
  const Index count = directions.rows(), columns = data.cells.columns();
  Matrix by_column = Matrix::Zero(columns, padded(count));
  by_column.leftCols(count) = directions.transpose();
  Eigen::RowVectorXd projected_offset = Eigen::RowVectorXd::Zero(padded(count));
  if (offset.size() > 0) projected_offset = offset.transpose().lazyProduct(by_column);

  const Partition panels = panels_of(data.cells);
  PerThread<std::unique_ptr<Tile>> tiles(workers, [&] { return make_tile(data.cells, scaling); });
  const auto add_tile = [&](Range rows, int thread, Matrix& out) {
    Tile& tile = *tiles[thread];
    Matrix projected = -projected_offset.replicate(rows.size(), 1);
    for (Index p = 0; p < panels.count(); ++p) {
      tile.load(rows, panels[p]);
      tile.add_to_rows(tile.values(), by_column, count, projected);
    }
    weigh_rows(data, rows, projected);
    for (Index p = panels.count(); p-- > 0;) {
      tile.load(rows, panels[p]);
      tile.add_to_columns(tile.values(), projected, count, out);
    }
    out.row(columns) += projected.colwise().sum();
  };
  Matrix sums = sum_over_tiles(data.cells, columns + 1, count, workers, add_tile);
  for (Index d = 0; d < offset.size(); ++d) sums.row(d) -= offset[d] * sums.row(columns);
  return sums.topLeftCorner(columns, count).transpose();
}

}  // namespace

Matrix scatter(const Data& data, const Scaling& scaling, const Matrix& directions,
               Workers& workers) {
  if (directions.size() == 0) return whole_scatter(data, scaling, workers);
  const Source* stored = data.cells.without_zeros();
  if (!stored) return scatter_product(data, scaling, {}, directions, workers);
  const Vector gain = scaling.gain.head(stored->columns());
  return scatter_product({*stored, nullptr, data.row_weights},
                         Scaling(Vector::Zero(gain.size()), gain),
                         gain.cwiseProduct(scaling.center.head(gain.size())), directions, workers);
}

}  // namespace unmix
