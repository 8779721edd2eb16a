// Refuses work that cannot fit, before the operating system ends the process for it.
#pragma once

#include <stdexcept>
#include <string>

namespace unmix {

struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws TooLarge, naming `what`, if `bytes` exceeds the machine's physical memory.
void require_memory(double bytes, const std::string& what);

}  // namespace unmix
