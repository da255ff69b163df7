# Defines the target Offload::offload.

if(NOT TARGET Offload::offload)
  # This directory may have been reached through a link.
  get_filename_component(_offload_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_offload_prefix "${_offload_here}/../../.." ABSOLUTE)
  add_library(Offload::offload SHARED IMPORTED)
  set_target_properties(Offload::offload PROPERTIES
    IMPORTED_LOCATION "${_offload_prefix}/lib/liboffload.so"
    IMPORTED_SONAME "@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "${_offload_prefix}/include/offload")
  unset(_offload_here)
  unset(_offload_prefix)
endif()
