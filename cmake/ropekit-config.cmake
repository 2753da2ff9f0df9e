# ropekit has no components, so any that is required is a mistake.
foreach(ropekit_component IN LISTS ropekit_FIND_COMPONENTS)
  set(ropekit_${ropekit_component}_FOUND FALSE)
  if(ropekit_FIND_REQUIRED_${ropekit_component})
    set(ropekit_FOUND FALSE)
    set(ropekit_NOT_FOUND_MESSAGE "ropekit has no component '${ropekit_component}'. ropekit::ropekit holds everything.")
    return()
  endif()
endforeach()

include("${CMAKE_CURRENT_LIST_DIR}/ropekit-targets.cmake")
