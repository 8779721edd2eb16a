// The large matrices of a fit, such as those with a packed triangle for each column of the data.
//
// Each step needs new ones. Fresh memory costs a page fault for every 4 kB, which is more than
// filling it does, so tables take over the memory of earlier ones and ask for huge pages.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "unmix/base/types.h"

namespace unmix {

// Copies share their cells, which start out undefined.
class Table {
 public:
  Table() = default;
  Table(Index rows, Index columns);

  Index rows() const { return rows_; }
  Index cols() const { return columns_; }
  Index size() const { return rows_ * columns_; }
  double* data() const { return memory_.get(); }
  Eigen::Map<Matrix> cells() const { return {data(), rows_, columns_}; }

 private:
  friend class TablePool;
  std::shared_ptr<double> memory_;
  Index rows_ = 0, columns_ = 0;
};

class TablePool {
 public:
  // A table in memory that an earlier one has left, if there is some of about that size. It may
  // outlive the pool, and end on any thread.
  Table take(Index rows, Index columns);

 private:
  struct Idle {
    std::mutex mutex;
    std::multimap<Index, std::shared_ptr<double>> by_capacity;
  };
  std::shared_ptr<Idle> idle_;
};

}  // namespace unmix
