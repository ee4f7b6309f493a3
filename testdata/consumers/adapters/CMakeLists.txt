cmake_minimum_required(VERSION 3.13)
project(adapters C)

find_package(xtc 2.0 REQUIRED COMPONENTS curl hiredis pq tls)

add_executable(shared adapters.c)
target_link_libraries(shared PRIVATE xtc::curl xtc::hiredis xtc::pq xtc::tls)

add_executable(static adapters.c)
target_link_libraries(static PRIVATE xtc::curl_static xtc::hiredis_static xtc::pq_static xtc::tls_static)
