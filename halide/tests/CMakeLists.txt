function(link_halide_test program apis)
  add_executable(${program})
  target_link_libraries(${program} PRIVATE ${ARGN} ferry::halide)
  foreach(api ${apis})
    add_test(NAME ${api}.${program} COMMAND ${program} ${api})
    set_tests_properties(${api}.${program} PROPERTIES SKIP_RETURN_CODE 77)
    set_property(GLOBAL APPEND_STRING PROPERTY halide_tests "${api} ${program}\n")
  endforeach()
endfunction()

# add_halide_test(NAME SOURCES file... APIS api... [PIPELINES name...] [VERSIONS version...]
#                 [LIBRARIES library...] [ALSO_OVER_STOCK])
#
# Compiles the sources once, as halide_NAME_objects, and links the program halideVERSION_NAME
# with each version's pipelines, its host-only runtime and Ferry's. The test API.halideVERSION_NAME
# runs it with the API, or any other device, as its argument; it exits with 77 if that is absent.
# ALSO_OVER_STOCK adds halideVERSION_NAME_over_stock, which has Halide's GPU runtimes linked first.
function(add_halide_test name)
  cmake_parse_arguments(PARSE_ARGV 1 the ALSO_OVER_STOCK "" "SOURCES;APIS;PIPELINES;VERSIONS;LIBRARIES")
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
    list(TRANSFORM the_PIPELINES PREPEND halide${version}_ OUTPUT_VARIABLE libraries)
    list(PREPEND libraries halide_${name}_objects)
    link_halide_test(${program} "${apis}" ${libraries} halide${version}_host_runtime)
    if(the_ALSO_OVER_STOCK)
      link_halide_test(${program}_over_stock "${apis}" ${libraries} halide${version}_stock_runtime)
    endif()
  endforeach()
endfunction()

add_library(halide_images STATIC images.c pipelines.c)
target_link_libraries(halide_images PUBLIC halide_internals test_support)

file(GLOB scripts CONFIGURE_DEPENDS *.cmake)
foreach(script ${scripts})
  include(${script})
endforeach()

# For scripts/test-device.sh.
get_property(tests GLOBAL PROPERTY halide_tests)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/programs.txt "${tests}")
