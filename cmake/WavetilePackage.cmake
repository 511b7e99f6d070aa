# What find_package(wavetile) runs.

include("${CMAKE_CURRENT_LIST_DIR}/WavetileTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/WavetileBackend.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/WavetileInstances.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/WavetileExplorer.cmake")

if(NOT TARGET wavetile::wavetile)
  include("${CMAKE_CURRENT_LIST_DIR}/wavetile-targets.cmake")
  get_target_property(_wavetile_include_dirs wavetile::wavetile INTERFACE_INCLUDE_DIRECTORIES)
  list(GET _wavetile_include_dirs 0 _wavetile_include_dir)
  _wavetile_complete_targets(wavetile::wavetile "${_wavetile_include_dir}" "${CMAKE_CURRENT_LIST_DIR}/tools")
endif()
