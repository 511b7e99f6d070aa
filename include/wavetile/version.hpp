// The library's version. CMake reads its own from here.
#pragma once

// NOLINTBEGIN(modernize-macro-to-enum): they are for #if
#define WAVETILE_VERSION_MAJOR 0
#define WAVETILE_VERSION_MINOR 2
#define WAVETILE_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// For comparisons: 1.2.3 is 10203.
#define WAVETILE_VERSION \
  (WAVETILE_VERSION_MAJOR * 10000 + WAVETILE_VERSION_MINOR * 100 + WAVETILE_VERSION_PATCH)
