#include "unmix/base/memory.h"

#include <unistd.h>

#include <cstdio>

namespace unmix {

void require_memory(double bytes, const std::string& what) {
  static const double limit = double(sysconf(_SC_PHYS_PAGES)) * double(sysconf(_SC_PAGESIZE));
  if (bytes <= limit) return;
  char sizes[128];
  std::snprintf(sizes, sizeof sizes, " needs %.1f GB; the limit is this machine's %.1f GB.",
                bytes / 1e9, limit / 1e9);
  throw TooLarge(what + sizes);
}

}  // namespace unmix
