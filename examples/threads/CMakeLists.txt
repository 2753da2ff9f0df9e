find_package(Threads REQUIRED)
find_package(OpenMP COMPONENTS CXX)

add_executable(threads main.cpp)
target_link_libraries(threads PRIVATE ropekit::ropekit Threads::Threads $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
add_test(NAME threads COMMAND threads)
