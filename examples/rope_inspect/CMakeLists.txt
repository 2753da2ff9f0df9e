find_package(CLI11 REQUIRED)
find_package(jsoncpp REQUIRED)
find_package(pugixml REQUIRED)

# The program runs for milliseconds, and optimising its libraries would take longer than all else in this folder.
add_compile_options(-O0)

add_library(rope_inspect_model STATIC model.cpp print.cpp)
target_link_libraries(rope_inspect_model PUBLIC ropekit::ropekit PRIVATE JsonCpp::JsonCpp)
add_executable(rope-inspect main.cpp draw.cpp)
target_link_libraries(rope-inspect PRIVATE rope_inspect_model CLI11::CLI11 pugixml::pugixml)

set(samples ${CMAKE_CURRENT_SOURCE_DIR}/samples)
add_test(NAME rope_inspect
         COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:rope-inspect> -DSAMPLES=${samples}
                 -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch -P ${CMAKE_CURRENT_SOURCE_DIR}/program_test.cmake)

add_executable(printed_cpp_test printed_cpp_test.cpp)
set(awkward_text_flags --pairing interleaved)
foreach(sample awkward_text llama3 longrope mrope two_layer_types yarn)
  add_custom_command(OUTPUT ${sample}.hpp
                     COMMAND rope-inspect ${samples}/${sample} ${${sample}_flags} --format cpp > ${sample}.hpp
                     DEPENDS rope-inspect ${samples}/${sample}/config.json)
  target_sources(printed_cpp_test PRIVATE ${sample}.hpp)
endforeach()
add_custom_command(OUTPUT axial.hpp
                   COMMAND rope-inspect --head-dim 128 --axial 8,28,28 --pairing interleaved --format cpp > axial.hpp
                   DEPENDS rope-inspect)
target_sources(printed_cpp_test PRIVATE axial.hpp)
target_include_directories(printed_cpp_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(printed_cpp_test PRIVATE SAMPLES="${samples}")
target_link_libraries(printed_cpp_test PRIVATE rope_inspect_model)
add_test(NAME rope_inspect_printed_cpp COMMAND printed_cpp_test)
