# `./dev explore` builds the bare explorer for the commands that run no kernel. For the others it
# asks that one which instances they need, and names those here.
set(WAVETILE_EXPLORER_NAMES "" CACHE FILEPATH "The explorer's instances, one name a line")

# First, so that the harness and its reference keep their optimisation.
wavetile_add_explorer(wavetile-explorer-bare EXCLUDE_FROM_ALL)
add_compile_options(${simulated_kernel_options})

if(WAVETILE_EXPLORER_NAMES)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${WAVETILE_EXPLORER_NAMES}")
  file(STRINGS "${WAVETILE_EXPLORER_NAMES}" names)
  wavetile_add_instances(explorer_instances NAMES ${names})
else()
  wavetile_add_instances(explorer_instances CONFIG ../data/starter.json)
endif()
wavetile_add_explorer(wavetile-explorer INSTANCES explorer_instances)

# The default config is long to build, so only `--target default_instances` does.
wavetile_add_instances(default_instances CONFIG ../data/default.json EXCLUDE_FROM_ALL)

_wavetile_architectures(architectures)
list(GET architectures 0 first)
file(WRITE "${PROJECT_BINARY_DIR}/architecture.txt" "${first}\n")
