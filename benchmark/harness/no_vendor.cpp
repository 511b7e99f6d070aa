// For the simulator, and for HIP where rocBLAS is not installed.
#include "vendor.hpp"

namespace wavetile::bench {

std::string vendor_name() { return ""; }
std::string vendor_version() { return ""; }
std::unique_ptr<VendorGemm> find_vendor_gemm(const Arguments& /*set*/) { return nullptr; }

}  // namespace wavetile::bench
