# The examples that build with the project. Those that use an installed Segfold are not listed.
add_subdirectory(flights)
add_subdirectory(readme)
