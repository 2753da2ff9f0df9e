# The quick check against an installed ggml. use_ropekit.cmake and proof/ are for a llama.cpp source tree.
option(ROPEKIT_REQUIRE_GGML "Fail if ggml is missing, instead of leaving its example out" OFF)

find_package(ggml CONFIG QUIET)
if(NOT TARGET ggml::ggml-cpu)
  if(ROPEKIT_REQUIRE_GGML)
    message(FATAL_ERROR "No ggml with a linkable CPU backend was found. Set ggml_ROOT to its prefix.")
  endif()
  message(STATUS "Leaving out check_ggml: no ggml with a linkable CPU backend was found")
  return()
endif()

add_executable(check_ggml check_ggml.cpp ggml_rope.cpp)
target_link_libraries(check_ggml PRIVATE ropekit::ropekit ggml::ggml-cpu ggml::ggml-base)
add_test(NAME check_ggml COMMAND check_ggml)
