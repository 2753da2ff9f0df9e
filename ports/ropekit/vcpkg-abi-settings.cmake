# vcpkg's cache key covers only this folder, but the port installs the checkout around it. vcpkg runs this file first
# and adds VCPKG_PUBLIC_ABI_OVERRIDE to the key, so a change to any of these files makes it build the package again.
get_filename_component(checkout "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
if(NOT EXISTS "${checkout}/include/rope.hpp")
  return() # portfile.cmake says what is wrong.
endif()

file(GLOB_RECURSE sources RELATIVE "${checkout}" "${checkout}/include/*.hpp" "${checkout}/cmake/*")
set(listing "")
foreach(source CMakeLists.txt LICENSE ${sources})
  file(SHA256 "${checkout}/${source}" hash)
  string(APPEND listing "${source} ${hash}\n")
endforeach()
string(SHA256 VCPKG_PUBLIC_ABI_OVERRIDE "${listing}")
