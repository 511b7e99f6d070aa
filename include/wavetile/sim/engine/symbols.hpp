#pragma once

#include <string>

namespace wavetile::sim::detail {

/// The function's name from its file's symbol table, or its address if nm cannot read one.
std::string function_name(const void* function);

}  // namespace wavetile::sim::detail
