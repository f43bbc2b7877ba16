# These take any API.
foreach(name pipelines crops buffers)
  add_halide_test(test_${name} SOURCES test_${name}.c APIS cuda opencl webgpu
                  PIPELINES shared shared_webgpu LIBRARIES halide_images)
endforeach()

# Hooks are weak symbols in both runtimes, so these are linked over the stock one as well.
foreach(name cuda opencl opencl_hooks)
  string(REGEX MATCH "^[a-z]+" api ${name})
  add_halide_test(test_${name} SOURCES test_${name}.c APIS ${api} PIPELINES shared
                  LIBRARIES halide_images ALSO_OVER_STOCK)
endforeach()

find_program(PTXAS ptxas HINTS ${CUDA_HEADERS}/../bin)
if(PTXAS AND cuda IN_LIST halide_apis)
  foreach(version ${halide_versions})
    list(TRANSFORM shared_generators REPLACE ".+" "${halide_generated}/${version}/\\0_cuda.o"
         OUTPUT_VARIABLE objects)
    add_test(NAME ptxas.halide${version}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ptx.sh ${PTXAS} ${objects})
  endforeach()
endif()
