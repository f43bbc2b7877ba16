add_executable(example_blur blur.c)
target_link_libraries(example_blur PRIVATE ferry)

# The text of microscopy.fy as a C string, for the example, its test and the benchmark.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS microscopy.fy)
file(READ microscopy.fy bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(GENERATE OUTPUT microscopy_source.h
     CONTENT "static const char microscopy_source[] = {${bytes} 0};\n")
add_library(microscopy_source INTERFACE)
target_include_directories(microscopy_source INTERFACE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(example_microscopy microscopy.c)
target_link_libraries(example_microscopy PRIVATE ferry microscopy_source)
