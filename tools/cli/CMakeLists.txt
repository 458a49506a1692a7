add_executable(segfold_cli list.cpp main.cpp print.cpp run.cpp)
set_target_properties(segfold_cli PROPERTIES OUTPUT_NAME segfold)
target_link_libraries(segfold_cli PRIVATE segfold_tools)

# Optimising CLI11 takes longer than compiling the rest of the command, and gains nothing.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
