# add_halide_test(NAME SOURCES file... APIS api... [PIPELINES name...] [VERSIONS version...]
#                 [LIBRARIES library...])
#
# Compiles the sources once, as the target halide_NAME_objects, and links the program halideVERSION_NAME
# with each version's pipelines, its host-only runtime and Ferry's. The test API.halideVERSION_NAME
# runs it with the API, or any other device, as its argument; it exits with 77 if that is absent.
function(add_halide_test name)
  cmake_parse_arguments(PARSE_ARGV 1 the "" "" "SOURCES;APIS;PIPELINES;VERSIONS;LIBRARIES")
  foreach(version ${halide_versions})
    set(apis ${the_APIS})
    keep_halide_apis(apis ${version})
    if(NOT apis OR (the_VERSIONS AND NOT version IN_LIST the_VERSIONS))
      continue()
    endif()
    if(NOT TARGET halide_${name}_objects)
      add_library(halide_${name}_objects OBJECT ${the_SOURCES})
      target_link_libraries(halide_${name}_objects PUBLIC halide_internals ${the_LIBRARIES}
                                                          test_support)
    endif()
    set(program halide${version}_${name})
    list(TRANSFORM the_PIPELINES PREPEND halide${version}_ OUTPUT_VARIABLE pipelines)
    add_executable(${program})
    target_link_libraries(${program} PRIVATE halide_${name}_objects ${pipelines}
                                             halide${version}_host_runtime ferry::halide)
    foreach(api ${apis})
      add_test(NAME ${api}.${program} COMMAND ${program} ${api})
      set_tests_properties(${api}.${program} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
  endforeach()
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS *.cmake)
foreach(script ${scripts})
  include(${script})
endforeach()
