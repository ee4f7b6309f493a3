cmake_minimum_required(VERSION 3.13)
project(secure C CXX)

find_package(xtc 2.0 REQUIRED COMPONENTS tls)

add_executable(secure secure.c)
target_link_libraries(secure PRIVATE xtc::tls)

add_executable(secure_cxx secure.cc)
target_compile_features(secure_cxx PRIVATE cxx_std_17)
target_link_libraries(secure_cxx PRIVATE xtc::tls)
