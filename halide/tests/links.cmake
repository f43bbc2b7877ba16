if(NOT opencl IN_LIST halide_apis)
  return()
endif()

add_library(halide_linked OBJECT linked.c)
target_link_libraries(halide_linked PRIVATE halide_internals)
foreach(version ${halide_versions})
  # A pipeline as Halide makes it by default, with the runtimes for its target inside.
  add_halide_objects(carrying ${version} carrying.o -o . -e object -g brighten -n carrying
                     -f brighten_opencl target=${halide_cuda_target}-opencl --)
  set(bare halide${version}_shared halide${version}_host_runtime)
  set(carrying halide${version}_carrying)
  set(programs)
  foreach(pipeline bare carrying)
    set(name halide${version}_linked_${pipeline})
    add_executable(${name}_first $<TARGET_OBJECTS:halide_linked>)
    add_executable(${name}_last $<TARGET_OBJECTS:halide_linked>)
    target_link_libraries(${name}_first PRIVATE ${${pipeline}} ferry::halide)
    target_link_libraries(${name}_last PRIVATE ferry::halide ${${pipeline}})
    list(APPEND programs $<TARGET_FILE:${name}_first> $<TARGET_FILE:${name}_last>)
  endforeach()
  if(NOT FERRY_SANITIZE)
    add_test(NAME opencl.halide${version}_links
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/links.sh ${CMAKE_C_COMPILER} ${PROJECT_BINARY_DIR}
                     ${version} $<TARGET_OBJECTS:halide_linked> ${programs})
    set_tests_properties(opencl.halide${version}_links PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
