cmake_minimum_required(VERSION 3.16)
project(quarkstream_examples C Fortran)

find_package(quarkstream 0.1 REQUIRED)

add_executable(pion pion.c)
target_link_libraries(pion quarkstream::quarkstream)

add_executable(pion-fortran pion.f90)
target_link_libraries(pion-fortran quarkstream::quarkstream)
