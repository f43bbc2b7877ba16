if(NOT webgpu IN_LIST halide_apis)
  return()
endif()
add_halide_pipelines(wgsl_forms APIS cpu webgpu VERSIONS 21 GENERATORS
  thirds_u8:thirds:input.type=uint8:output.type=uint8
  thirds_i8:thirds:input.type=int8:output.type=int8:lanes=4
  thirds_u16:thirds:input.type=uint16:output.type=uint16:lanes=2
  thirds_i16:thirds:input.type=int16:output.type=int16
  thirds_i32:thirds:input.type=int32:output.type=int32:lanes=3
  columns erode erode_on_heap:erode:on_heap=true)
add_halide_test(wgsl SOURCES test_webgpu_translation.c APIS webgpu)
