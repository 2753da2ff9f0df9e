# llama.cpp with ropekit in it, its two RoPE tests, and a program that measures a model. `../run` builds this.
cmake_minimum_required(VERSION 4.4)
project(ropekit_in_llama_cpp C CXX)

if(NOT EXISTS ${LLAMA_CPP_DIR}/tests/test-backend-ops.cpp)
  message(FATAL_ERROR "'${LLAMA_CPP_DIR}' is not a llama.cpp source tree: it has no tests/test-backend-ops.cpp")
endif()
set(CMAKE_BUILD_TYPE Release)
set(BUILD_SHARED_LIBS ON) # The stopwatch and the planted fault each stand in for a function of the backend's library.
set(CMAKE_PROJECT_llama.cpp_INCLUDE ${PROJECT_SOURCE_DIR}/../use_ropekit.cmake)
add_subdirectory(${LLAMA_CPP_DIR} llama.cpp EXCLUDE_FROM_ALL)

find_package(Threads REQUIRED)
foreach(test test-backend-ops test-rope)
  add_executable(${test} ${LLAMA_CPP_DIR}/tests/${test}.cpp)
  target_link_libraries(${test} PRIVATE ggml Threads::Threads)
endforeach()

add_library(planted_fault MODULE planted_fault_in_tree.cpp)
target_link_libraries(planted_fault PRIVATE ggml-base ${CMAKE_DL_LIBS})

find_package(CLI11 REQUIRED)
add_executable(measure measure_in_tree.cpp stopwatch_in_tree.cpp)
target_include_directories(measure SYSTEM PRIVATE ${LLAMA_CPP_DIR}/ggml/src ${LLAMA_CPP_DIR}/ggml/src/ggml-cpu)
target_link_libraries(measure PRIVATE llama CLI11::CLI11 ${CMAKE_DL_LIBS})
target_compile_features(measure PRIVATE cxx_std_23)
set_target_properties(measure PROPERTIES CXX_SCAN_FOR_MODULES OFF)
set_source_files_properties(stopwatch_in_tree.cpp PROPERTIES COMPILE_OPTIONS -march=native) # For the floor.

# ggml does all the arithmetic. Optimising the code around it would take most of the build's time.
target_compile_options(llama PRIVATE -O0)
target_compile_options(test-backend-ops PRIVATE -O1) # At -O0 it takes minutes to fill and compare its tensors.
