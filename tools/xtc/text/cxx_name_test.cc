#include <gtest/gtest.h>

#include <string>

extern "C" {
#include "tools/xtc/text/cxx_name.h"
}

namespace {

std::string Shortened(std::string name) {
    return cxx_name_shorten(name.data());
}

TEST(CxxName, ParametersAndReturnTypesGo) {
    EXPECT_EQ(Shortened("shop::Cart::Total(std::function<int (int)>, int) const"),
              "shop::Cart::Total");
    EXPECT_EQ(Shortened("shop::(anonymous namespace)::Flush()"), "shop::Flush");
    EXPECT_EQ(Shortened("unsigned int shop::Sum<int, long>(int)"), "shop::Sum<int, long>");
}

TEST(CxxName, AWrapperOfALambdaIsNamedByTheLambda) {
    EXPECT_EQ(Shortened("int xtc::group::run_child<shop::Pay(int)::{lambda()#2}>(void*)"),
              "shop::Pay::{lambda#2}");
}

TEST(CxxName, CNamesAndOperatorsStay) {
    for (const char *name : {"main", "libc.so.6+0x1f", "operator()", "shop::operator<<(int)", ""}) {
        EXPECT_EQ(Shortened(name), name);
    }
}

} // namespace
