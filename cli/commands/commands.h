/* The commands. Each gets the words that follow its name. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "terminal/options.h"

outcome command_devices(command_line *line);
outcome command_kernels(command_line *line);
outcome command_info(command_line *line);
outcome command_run(command_line *line);
outcome command_copy(command_line *line);
outcome command_measure(command_line *line);
outcome command_explain_run(command_line *line);
outcome command_explain_copy(command_line *line);
outcome command_emit(command_line *line);

#endif
