option(ROPEKIT_REQUIRE_GGML "Fail if ggml is missing, instead of leaving its example out" OFF)

find_package(ggml CONFIG QUIET)
if(NOT TARGET ggml::ggml-cpu)
  if(ROPEKIT_REQUIRE_GGML)
    message(FATAL_ERROR "No ggml with a linkable CPU backend was found. Set ggml_ROOT to its prefix.")
  endif()
  message(STATUS "Leaving out ggml_op: no ggml with a linkable CPU backend was found")
  return()
endif()

add_executable(ggml_op main.cpp)
target_link_libraries(ggml_op PRIVATE ropekit::ropekit ggml::ggml-cpu ggml::ggml-base)
add_test(NAME ggml_op COMMAND ggml_op)
