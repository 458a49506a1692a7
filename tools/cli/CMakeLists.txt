add_executable(segfold_cli list.cpp main.cpp print.cpp run.cpp)
set_target_properties(segfold_cli PROPERTIES OUTPUT_NAME segfold)
target_link_libraries(segfold_cli PRIVATE segfold_tools)
