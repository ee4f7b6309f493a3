cmake_minimum_required(VERSION 3.13)
project(app C CXX)

find_package(xtc 2.0 REQUIRED)

add_executable(app app.c)
target_link_libraries(app PRIVATE xtc::xtc)

add_executable(app_cxx app.cc)
target_link_libraries(app_cxx PRIVATE xtc::xtc)

add_executable(app_static app.c)
target_link_libraries(app_static PRIVATE xtc::static)

add_executable(app_cxx_static app.cc)
target_link_libraries(app_cxx_static PRIVATE xtc::static)
