// Reads the tables of test/data.
#pragma once

#include <cstdint>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace wavetile::test {

/// The numbers after `key`, on the line that starts with it.
inline std::vector<std::uint32_t> table_line(const std::string& file, const std::string& key,
                                             std::ios_base& (*base)(std::ios_base&) = std::dec) {
  std::ifstream lines(WAVETILE_TEST_DATA "/" + file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key + " ")) continue;
    std::istringstream numbers(line.substr(key.size()));
    numbers >> base;
    return {std::istream_iterator<std::uint32_t>(numbers), {}};
  }
  throw std::runtime_error(file + " has no line for " + key);
}

}  // namespace wavetile::test
