if(FERRY_HAS_CUDA OR FERRY_HAS_OPENCL)
  list(GET halide_versions 0 version)
  add_executable(halide_translation test_translation.c)
  target_link_libraries(halide_translation PRIVATE halide_internals test_support ferry::halide
                                                   halide${version}_host_runtime)
  add_test(NAME unit.halide_translation COMMAND halide_translation)
endif()
