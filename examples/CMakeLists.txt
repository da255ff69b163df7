cmake_minimum_required(VERSION 3.16)
project(examples C)

find_package(Offload 0.1 REQUIRED)
add_executable(time_kernel time_kernel.c)
target_link_libraries(time_kernel PRIVATE Offload::offload)
