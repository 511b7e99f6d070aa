// What hipBLASLt, from version 1.0 on, does not share with cuBLASLt.
#pragma once

#include <hipblaslt/hipblaslt.h>

#include "vendor.hpp"

#define BLAS(name) hipblas##name
#define BLAS_CONSTANT(name) HIPBLAS##name

namespace wavetile::bench::lt {

inline constexpr const char* name = "hipBLASLt";
inline constexpr hipDataType fp32 = HIP_R_32F;

inline std::string version(hipblasLtHandle_t library) {
  int number = 0;
  return hipblasLtGetVersion(library, &number) == HIPBLAS_STATUS_SUCCESS ? std::to_string(number)
                                                                         : "of unknown version";
}

inline std::optional<hipDataType> type_of(ElementType type) {
  switch (type) {
    case ElementType::fp32: return HIP_R_32F;
    case ElementType::fp16: return HIP_R_16F;
    case ElementType::bf16: return HIP_R_16BF;
    case ElementType::fp64: return HIP_R_64F;
    case ElementType::int8: return HIP_R_8I;
    case ElementType::int32: return HIP_R_32I;
    case ElementType::e4m3: return HIP_R_8F_E4M3;
    case ElementType::e5m2: return HIP_R_8F_E5M2;
    case ElementType::e4m3_fnuz: return HIP_R_8F_E4M3_FNUZ;
    case ElementType::e5m2_fnuz: return HIP_R_8F_E5M2_FNUZ;
    case ElementType::e2m3: return static_cast<hipDataType>(HIP_R_6F_E2M3_EXT);
    case ElementType::e3m2: return static_cast<hipDataType>(HIP_R_6F_E3M2_EXT);
    case ElementType::e2m1: return static_cast<hipDataType>(HIP_R_4F_E2M1_EXT);
    default: return {};
  }
}

/// It has no float scales on blocks.
inline std::optional<hipblasLtMatmulMatrixScale_t> mode_of(detail::Scales scales) {
  switch (scales) {
    case detail::Scales::row_blocks:
    case detail::Scales::square_blocks: return {};
    case detail::Scales::mx: return HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0;
    case detail::Scales::lines: return HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
    default: return HIPBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  }
}

/// It has no setting for that.
template <class Set, class Prefer>
void match_accuracy(const detail::Signature& /*signature*/, Set /*set*/, Prefer /*prefer*/) {}

}  // namespace wavetile::bench::lt
