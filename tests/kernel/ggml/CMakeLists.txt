# Quantised caches against ggml's own quantisers. Skipped where ggml is missing.
find_package(ggml QUIET)
if(NOT ggml_FOUND)
  message(STATUS "Skipping the tests against ggml's quantisers: they need ggml")
  return()
endif()

add_executable(ggml_quantiser_tests quantiser_test.cpp)
target_link_libraries(ggml_quantiser_tests PRIVATE core_support ggml::ggml-base)
target_include_directories(ggml_quantiser_tests SYSTEM PRIVATE ${GGML_INCLUDE_DIR})  # The target does not carry it.
add_test(NAME ggml_quantisers COMMAND ggml_quantiser_tests)
