// What cuBLASLt does not share with hipBLASLt.
#pragma once

#include <cublasLt.h>

#include "vendor.hpp"

#define BLAS(name) cublas##name
#define BLAS_CONSTANT(name) CUBLAS##name

namespace wavetile::bench::lt {

inline constexpr const char* name = "cuBLASLt";
inline constexpr cudaDataType fp32 = CUDA_R_32F;

inline std::string version(cublasLtHandle_t /*library*/) {
  return std::to_string(cublasLtGetVersion());
}

inline std::optional<cudaDataType> type_of(ElementType type) {
  switch (type) {
    case ElementType::fp32: return CUDA_R_32F;
    case ElementType::fp16: return CUDA_R_16F;
    case ElementType::bf16: return CUDA_R_16BF;
    case ElementType::e4m3: return CUDA_R_8F_E4M3;
    case ElementType::e5m2: return CUDA_R_8F_E5M2;
    case ElementType::int8: return CUDA_R_8I;
    case ElementType::int32: return CUDA_R_32I;
    case ElementType::fp64: return CUDA_R_64F;
    default: return {};
  }
}

/// On Hopper it has no MX.
inline std::optional<cublasLtMatmulMatrixScale_t> mode_of(detail::Scales scales) {
  switch (scales) {
    case detail::Scales::mx: return {};
    case detail::Scales::lines: return CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
    case detail::Scales::row_blocks: return CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
    case detail::Scales::square_blocks: return CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
    default: return CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  }
}

/// Makes it as accurate as Wavetile is in that mode. `set` and `prefer` each take an attribute, of
/// the operation or of the search, and its value.
template <class Set, class Prefer>
void match_accuracy(const detail::Signature& signature, Set set, Prefer prefer) {
  if (is_narrow(signature.types.a.element)) {
    set(CUBLASLT_MATMUL_DESC_FAST_ACCUM,
        static_cast<std::int8_t>(signature.math == Math::fast_accumulate));
  }
  // Partial sums in E's type would not meet the error bound that both sides are held to.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
}

}  // namespace wavetile::bench::lt
