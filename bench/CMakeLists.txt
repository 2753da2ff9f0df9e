find_package(benchmark REQUIRED)
find_package(Threads REQUIRED)
enable_language(C) # For the peers' targets.

# ropekit is timed as users build it: -O2 and no -m flag.
add_compile_options(-O2)
link_libraries(ropekit::ropekit)

add_library(bench_main OBJECT main.cpp race.cpp workload.cpp)
target_compile_definitions(bench_main PRIVATE BENCH_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
target_link_libraries(bench_main PUBLIC benchmark::benchmark Threads::Threads)

# The plain loop is built by this compiler and, if it is installed, by the other of GCC and Clang.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  find_program(BENCH_OTHER_COMPILER NAMES clang++-22 clang++)
else()
  find_program(BENCH_OTHER_COMPILER NAMES g++)
endif()
function(add_plain build)
  set(flags -O3 -ffp-contract=fast -fopenmp-simd -DBENCH_BUILD=${build} ${ARGN})
  add_library(plain_${build} OBJECT plain.cpp)
  target_compile_options(plain_${build} PRIVATE ${flags})
  set(objects $<TARGET_OBJECTS:plain_${build}>)
  if(BENCH_OTHER_COMPILER AND NOT CMAKE_CROSSCOMPILING)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/other_${build}.o)
    add_custom_command(OUTPUT ${object} DEPENDS plain.cpp plain.hpp VERBATIM
      COMMAND ${BENCH_OTHER_COMPILER} -std=c++23 -fPIE ${flags} -c ${CMAKE_CURRENT_SOURCE_DIR}/plain.cpp -o ${object})
    list(APPEND objects ${object})
  endif()
  set(plain_objects ${plain_objects} ${objects} PARENT_SCOPE)
endfunction()
add_plain(Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_plain(Native -march=native -mprefer-vector-width=512)
  add_plain(Avx2 -march=haswell)
else()
  add_plain(Native -march=native)
endif()

# rope_bench has every race. rope_bench_<part> has those of one file, and is quicker to rebuild.
add_executable(rope_bench ${plain_objects})
target_link_libraries(rope_bench PRIVATE bench_main)
function(add_part part)
  add_library(bench_${part} OBJECT ${part}.cpp)
  add_executable(rope_bench_${part} EXCLUDE_FROM_ALL ${plain_objects})
  target_link_libraries(rope_bench_${part} PRIVATE bench_main bench_${part})
  target_link_libraries(rope_bench PRIVATE bench_${part})
endfunction()
foreach(part grid paths memory fused rows setup)
  add_part(${part})
endforeach()

# A peer joins when CMake finds it, for instance through CMAKE_PREFIX_PATH.
function(add_peer name library)
  message(STATUS "Benchmarking against ${name}")
  target_sources(bench_grid PRIVATE peers/${name}.cpp)
  target_link_libraries(bench_grid PUBLIC ${library})
endfunction()

find_package(ggml QUIET)
if(ggml_FOUND)
  add_peer(ggml ggml::ggml-cpu)
  target_link_options(bench_grid INTERFACE LINKER:--allow-shlib-undefined)
  add_part(ggml)
  target_link_libraries(bench_ggml PUBLIC ggml::ggml-cpu)
endif()

find_package(ncnn QUIET)
if(ncnn_FOUND)
  add_peer(ncnn ncnn)
endif()

find_package(onnxruntime QUIET)
if(onnxruntime_FOUND)
  add_peer(onnxruntime onnxruntime::onnxruntime)
  # conda-forge keeps the headers two folders below where the package says.
  target_include_directories(bench_grid SYSTEM PRIVATE
    $<TARGET_PROPERTY:onnxruntime::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>/core/session)
  # It may need the newer C++ library that lies beside it, which the loader finds and the linker does not.
  target_link_options(bench_grid INTERFACE LINKER:--allow-shlib-undefined)
endif()

# XNNPACK installs no CMake package. Add whatever else its static library needs to XNNPACK_LIBRARY.
find_library(XNNPACK_LIBRARY libXNNPACK.a)
find_path(XNNPACK_INCLUDE_DIR xnnpack.h)
if(XNNPACK_LIBRARY AND XNNPACK_INCLUDE_DIR)
  add_peer(xnnpack "${XNNPACK_LIBRARY}")
  target_include_directories(bench_grid SYSTEM PRIVATE ${XNNPACK_INCLUDE_DIR})
endif()
