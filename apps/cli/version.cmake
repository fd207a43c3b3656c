# Writes OUTPUT from VERSION, COMPILER and the checkout's commit.
execute_process(COMMAND git --git-dir=${CMAKE_CURRENT_LIST_DIR}/../../.git rev-parse --short HEAD
  OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
if(failed)
  set(COMMIT unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "cli/version.h"

tovrin::cli::BuildInfo tovrin::cli::build_info() { return {"@VERSION@", "@COMMIT@", "@COMPILER@"}; }
]])
