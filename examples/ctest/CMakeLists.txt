# A GPU suite as CTest projects write them. Nothing here knows about gpuci; see docs/ctest.md.
cmake_minimum_required(VERSION 3.16)
project(example NONE)
enable_testing()

find_program(PYTHON python3)

# add_gpu_test(NAME MIB SECONDS [CARDS]) holds that much memory on each card for that long.
function(add_gpu_test name)
  add_test(NAME ${name} COMMAND ${PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/../pytest/cuda_driver.py ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

add_test(NAME shapes COMMAND ${PYTHON} -c "print(2 * 3, 'elements')")
set_tests_properties(shapes PROPERTIES PASS_REGULAR_EXPRESSION "^6 elements")

foreach(op add matmul softmax conv)
  add_gpu_test(op_${op} 400 0.3)
  set_tests_properties(op_${op} PROPERTIES LABELS op)
endforeach()

add_test(NAME make_dataset COMMAND ${CMAKE_COMMAND} -E touch dataset)
add_test(NAME remove_dataset COMMAND ${CMAKE_COMMAND} -E remove dataset)
add_gpu_test(train 3000 0.4)
set_tests_properties(make_dataset PROPERTIES FIXTURES_SETUP dataset)
set_tests_properties(remove_dataset PROPERTIES FIXTURES_CLEANUP dataset)
set_tests_properties(train PROPERTIES FIXTURES_REQUIRED dataset REQUIRED_FILES dataset)

# Paddle's labels: two cards, and all of them with no neighbour.
add_gpu_test(allreduce 300 0.2 2)
add_gpu_test(benchmark 500 0.2)
set_tests_properties(allreduce PROPERTIES LABELS RUN_TYPE=DIST)
set_tests_properties(benchmark PROPERTIES LABELS RUN_TYPE=EXCLUSIVE)
