# The library reads and matches tuning files. segfold_tuning gives tools the same objects, and the
# writer.
segfold_find_python_package(folder nlohmann-json)
set(SEGFOLD_JSON_INCLUDE "${folder}/nlohmann_json/include" CACHE INTERNAL "")

target_sources(segfold_api PRIVATE hardware.cpp match.cpp read.cpp)
target_include_directories(segfold_api SYSTEM PRIVATE "${SEGFOLD_JSON_INCLUDE}")
# A file is read once, and optimising the JSON parser takes longer than that.
set_source_files_properties(read.cpp TARGET_DIRECTORY segfold_api PROPERTIES COMPILE_OPTIONS -O1)
target_link_libraries(segfold_api PUBLIC ${CMAKE_DL_LIBS})

add_library(segfold_tuning STATIC EXCLUDE_FROM_ALL
  write.cpp "$<FILTER:$<TARGET_OBJECTS:segfold_api>,INCLUDE,/tuning/[a-z]+[.]cpp[.]o$>")
target_include_directories(segfold_tuning SYSTEM PUBLIC "${SEGFOLD_JSON_INCLUDE}")
target_link_libraries(segfold_tuning PUBLIC segfold_internal ${CMAKE_DL_LIBS})
target_compile_options(segfold_tuning PRIVATE -O0)
