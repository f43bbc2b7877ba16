add_executable(example_blur blur.c)
target_link_libraries(example_blur PRIVATE ferry)
