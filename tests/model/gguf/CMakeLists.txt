# Real GGUF files: written by the gguf Python package, read by ggml. Skipped where either is missing.
find_package(ggml QUIET)
find_package(Python3 QUIET COMPONENTS Interpreter)
if(ggml_FOUND AND Python3_FOUND)
  execute_process(COMMAND ${Python3_EXECUTABLE} -c "import gguf" RESULT_VARIABLE gguf_missing OUTPUT_QUIET ERROR_QUIET)
endif()
if(NOT ggml_FOUND OR NOT Python3_FOUND OR gguf_missing)
  message(STATUS "Skipping the GGUF file tests: they need ggml and the gguf Python package")
  return()
endif()

add_executable(gguf_file_tests file_test.cpp)
target_link_libraries(gguf_file_tests PRIVATE test_support ggml::ggml-base)
target_include_directories(gguf_file_tests SYSTEM PRIVATE ${GGML_INCLUDE_DIR})  # The target does not carry it.
target_include_directories(gguf_file_tests PRIVATE ${PROJECT_SOURCE_DIR}/examples/gguf_lookup)
target_compile_definitions(gguf_file_tests PRIVATE ROPEKIT_GGUF_DIR="${CMAKE_CURRENT_BINARY_DIR}")

add_test(NAME gguf_write COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_files.py ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME gguf_files COMMAND gguf_file_tests)
set_tests_properties(gguf_write PROPERTIES FIXTURES_SETUP gguf)
set_tests_properties(gguf_files PROPERTIES FIXTURES_REQUIRED gguf)
