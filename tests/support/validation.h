/* Vulkan's validation layer, with its synchronization checks. */
#ifndef TESTS_SUPPORT_VALIDATION_H
#define TESTS_SUPPORT_VALIDATION_H

#include <stdbool.h>

/* On `vulkan`, turns the layer on for this process and its children; call it before any use of the
 * device. If the layer is missing it says so, and is false if $FERRY_REQUIRE names `validation`. */
bool begin_validation(const char *device);
bool is_validating(void);

/* Fails the test if the layer has said anything since the last call, even while a device closed. */
void assert_layer_was_silent(void);

#endif
