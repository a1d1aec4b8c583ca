# Nothing here knows about gpuci.
cmake_minimum_required(VERSION 3.16)
project(adopter LANGUAGES NONE)
enable_testing()

add_test(NAME host_test COMMAND ${CMAKE_SOURCE_DIR}/allocate.py 0)
add_test(NAME small_test COMMAND ${CMAKE_SOURCE_DIR}/allocate.py 512)
add_test(NAME medium_test COMMAND ${CMAKE_SOURCE_DIR}/allocate.py 2048)
add_test(NAME large_test COMMAND ${CMAKE_SOURCE_DIR}/allocate.py 15000)
