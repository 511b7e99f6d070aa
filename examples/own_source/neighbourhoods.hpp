// Images as the matrix that im2col would write: a row for each pixel, which holds the channels of
// its 3 x 3 neighbours, or zeros past the edge. They are NHWC, with a multiple of 8 channels and
// fewer than 2^32 elements.
#pragma once

#include <wavetile/wavetile.hpp>

struct Neighbourhoods {
  using Element = wavetile::fp16;
  struct Row {
    unsigned offset;
    int taps;  // A bit for each neighbour that lies inside the image.
  };
  struct Depth {
    int tap;               // One of those bits.
    const Element* first;  // For the first pixel.
  };

  const Element* images;
  int height;
  int width;
  int channels;

  [[nodiscard]] __device__ Row row(wavetile::Index index, wavetile::Index /*batch*/) const {
    const auto pixel = static_cast<int>(index);
    const int x = pixel % width;
    const int y = pixel / width % height;
    const int across = (x > 0 ? 0b001 : 0) | 0b010 | (x + 1 < width ? 0b100 : 0);
    return {static_cast<unsigned>(index * channels),
            (y > 0 ? across : 0) | across << 3 | (y + 1 < height ? across << 6 : 0)};
  }

  [[nodiscard]] __device__ Depth depth(wavetile::Index k) const {
    const int tap = static_cast<int>(k) / channels;
    const int pixels = (tap / 3 - 1) * width + tap % 3 - 1;
    return {1 << tap, images + (pixels - tap) * channels + k};
  }

  __device__ static const Element* address(Row row, Depth depth) {
    const Element* const neighbour = depth.first + row.offset;
    return (row.taps & depth.tap) != 0 ? neighbour : nullptr;
  }
};
