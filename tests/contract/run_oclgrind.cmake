# Runs the tests of PROGRAM that match FILTER under OCLGRIND. Oclgrind's exit status ignores what it
# finds, so this reads LOG.
file(REMOVE "${LOG}")
execute_process(
  COMMAND "${OCLGRIND}" --data-races --max-errors 1000000000 --log "${LOG}"
          "${PROGRAM}" "--gtest_filter=${FILTER}"
  OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)
if(NOT EXISTS "${LOG}" OR output MATCHES "SKIPPED|PASSED  . 0 tests")
  message(FATAL_ERROR "The tests did not run on Oclgrind")
endif()

# OpenCL has no float atomic add. Halide's stand-in reads a plain first guess and corrects it with
# atomic_cmpxchg, which Oclgrind reports as a race. Anything else is a fault.
file(READ "${LOG}" findings)
set(details "(\t[^\n]*\n)*")
string(REGEX REPLACE "\nRead-write data race[^\n]*\n${details}\t[^\n]*atomic_cmpxchg[^\n]*\n${details}"
       "" findings "${findings}")
string(STRIP "${findings}" findings)
if(NOT findings STREQUAL "")
  string(SUBSTRING "${findings}" 0 8000 findings)
  message(FATAL_ERROR "Oclgrind's findings, from ${LOG}:\n${findings}")
endif()
