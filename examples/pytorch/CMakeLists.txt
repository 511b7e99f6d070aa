cmake_minimum_required(VERSION 3.22)
project(wavetile_torch LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()

# For each kind of GEMM, the library's own choice and one fixed tile. A CONFIG would add more.
set(names "")
foreach(policy IN ITEMS default auto_auto_auto_True_True_True_auto_128x128x0_0x0x0_0x0x0)
  foreach(type IN ITEMS fp16 bf16)
    foreach(functor IN ITEMS MultiDAdd Gelu)
      list(APPEND names gemm_${type}_rcrn_${policy}_multid_${functor}_d1
                        gemm_${type}_rcrnr_${policy}_multid_${functor}_d2)
    endforeach()
  endforeach()
  foreach(type IN ITEMS fp8 linefp8 mxfp8 mxfp4)
    list(APPEND names gemm_${type}-bf16_rcr_${policy})
  endforeach()
endforeach()
wavetile_add_instances(torch_kernels NAMES ${names})

add_library(wavetile_torch MODULE extension.cpp)
wavetile_use_backend(wavetile_torch)
target_link_libraries(wavetile_torch PRIVATE torch_kernels)
configure_file(wavetile_torch.py . COPYONLY)
