add_executable(readme_example main.cpp)
target_link_libraries(readme_example PRIVATE Segfold::segfold)
