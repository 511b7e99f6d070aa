# The parts of Wavetile's targets that depend on the user's build, and so cannot be exported.

# Writes one source that includes the given ones, so that their headers are compiled once, and sets
# `name` to its path. CMake's own unity builds leave out HIP and CUDA sources.
function(_wavetile_join name)
  set(text "")
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    string(APPEND text "#include \"${source}\"\n")
  endforeach()
  set(path "${CMAKE_CURRENT_BINARY_DIR}/wavetile-joined/${name}.cpp")
  file(CONFIGURE OUTPUT "${path}" CONTENT "@text@" @ONLY)
  set(${name} "${path}" PARENT_SCOPE)
endfunction()

function(_wavetile_add_simulator include_dir)
  # Compiled only when a program links it, and always optimised: it runs every lane's every access.
  file(GLOB sources "${include_dir}/wavetile/sim/engine/*.cpp")
  _wavetile_join(engine ${sources})
  add_library(wavetile_sim_engine STATIC EXCLUDE_FROM_ALL "${engine}")
  target_include_directories(wavetile_sim_engine PRIVATE "${include_dir}")
  target_compile_features(wavetile_sim_engine PRIVATE cxx_std_20)
  # Without the second flag, g++ inlines no exported function of position-independent code.
  target_compile_options(wavetile_sim_engine PRIVATE -O2 -fno-semantic-interposition)
  target_link_libraries(wavetile_sim_engine PUBLIC -pthread ${CMAKE_DL_LIBS})
  set_target_properties(wavetile_sim_engine PROPERTIES POSITION_INDEPENDENT_CODE ON)

  foreach(number IN ITEMS 906 908 90a 942 950)
    set(target wavetile::sim_gfx${number})
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE "${include_dir}")
    # Not a system directory, so that its hip/hip_runtime.h wins over an installed HIP's.
    target_compile_options(${target} INTERFACE "-I${include_dir}/wavetile/sim/include")
    target_compile_definitions(${target} INTERFACE WAVETILE_SIM_TARGET=0x${number}
                                                   WAVETILE_GPU_TARGETS="gfx${number}")
    target_compile_features(${target} INTERFACE cxx_std_20)
    target_link_libraries(${target} INTERFACE wavetile_sim_engine)
  endforeach()
endfunction()

function(_wavetile_add_gpu_options target)
  set(features hip_std_20)
  set(options "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>"
              "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_90a$<COMMA>code=sm_90a>")
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # which does not know that nvcc has C++20
    list(APPEND options "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
  else()
    list(APPEND features cuda_std_20)
  endif()

  # The host pass of a HIP build cannot see its targets, so the headers are told.
  set(architectures "$<JOIN:$<TARGET_PROPERTY:HIP_ARCHITECTURES>,/>")
  set(definitions "$<$<COMPILE_LANGUAGE:HIP>:WAVETILE_GPU_TARGETS=\"${architectures}\">")
  if(CMAKE_CXX_COMPILER MATCHES "hipcc$" AND GPU_TARGETS)
    list(JOIN GPU_TARGETS / listed)
    list(APPEND definitions "$<$<COMPILE_LANGUAGE:CXX>:WAVETILE_GPU_TARGETS=\"${listed}\">")
    foreach(architecture IN LISTS GPU_TARGETS)
      list(APPEND options "$<$<COMPILE_LANGUAGE:CXX>:--offload-arch=${architecture}>")
      # Else hipcc asks the machine for its GPUs when it links.
      target_link_options(${target} INTERFACE "$<BUILD_INTERFACE:--offload-arch=${architecture}>")
    endforeach()
  endif()

  foreach(kind IN ITEMS features options definitions)
    list(TRANSFORM ${kind} REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
    cmake_language(CALL target_compile_${kind} ${target} INTERFACE ${${kind}})
  endforeach()
endfunction()

# `tools_dir` has the sources of the generator and the explorer, and the configs and tables.
function(_wavetile_complete_targets target include_dir tools_dir)
  set_property(GLOBAL PROPERTY _wavetile_include_dir "${include_dir}")
  set(wavetile_TOOLS_DIR "${tools_dir}" CACHE INTERNAL "")
  set(wavetile_DATA_DIR "${tools_dir}/data" CACHE INTERNAL "")
  _wavetile_add_gpu_options(${target})
  if(NOT TARGET wavetile_sim_engine)
    _wavetile_add_simulator("${include_dir}")
  endif()
endfunction()
