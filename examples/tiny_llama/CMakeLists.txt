find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(tiny_llama_engine STATIC decoder.cpp matrix.cpp model.cpp safetensors.cpp)
target_link_libraries(tiny_llama_engine PUBLIC ropekit::ropekit PRIVATE nlohmann_json::nlohmann_json)

# Nearly all the run time is in matrix.cpp, and most of the compile time would be in parsing code.
set_source_files_properties(matrix.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(main.cpp model.cpp safetensors.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(tiny_llama main.cpp)
target_link_libraries(tiny_llama PRIVATE tiny_llama_engine CLI11::CLI11)

add_executable(tiny_llama_check check.cpp)
target_link_libraries(tiny_llama_check PRIVATE tiny_llama_engine)

set(seeded ${CMAKE_CURRENT_SOURCE_DIR}/seeded)
add_test(NAME tiny_llama_check COMMAND tiny_llama_check ${seeded})
add_test(NAME tiny_llama_generates COMMAND tiny_llama ${seeded} 1 2 3 --generate 4)
set_tests_properties(tiny_llama_generates PROPERTIES PASS_REGULAR_EXPRESSION "^[0-9]+ [0-9]+ [0-9]+ [0-9]+\n$")
add_test(NAME tiny_llama_refuses COMMAND tiny_llama ${seeded} 1 99)
set_tests_properties(tiny_llama_refuses PROPERTIES PASS_REGULAR_EXPRESSION "token id 99 is outside")
