# Runs the tests of PROGRAM that match FILTER under OCLGRIND. Oclgrind's exit status ignores what it
# finds, so this fails on anything in LOG.
file(REMOVE "${LOG}")
execute_process(
  COMMAND "${OCLGRIND}" --data-races --log "${LOG}" "${PROGRAM}" "--gtest_filter=${FILTER}"
  OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)
if(NOT EXISTS "${LOG}" OR output MATCHES "SKIPPED|PASSED  . 0 tests")
  message(FATAL_ERROR "The tests did not run on Oclgrind")
endif()
file(READ "${LOG}" findings LIMIT 8000)
if(NOT findings STREQUAL "")
  message(FATAL_ERROR "Oclgrind's findings, from ${LOG}:\n${findings}")
endif()
