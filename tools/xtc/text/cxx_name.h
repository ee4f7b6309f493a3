/* Shortens the demangled names of C++ functions, which can fill several lines. */
#ifndef XTC_TOOLS_XTC_TEXT_CXX_NAME_H
#define XTC_TOOLS_XTC_TEXT_CXX_NAME_H

/*
 * Removes the return type and each list of parameters, in place. For one of <xtc.hpp>'s templates
 * that calls a lambda, only the lambda is left. A C name stays as it is. Returns where the result
 * starts.
 */
char *cxx_name_shorten(char *name);

#endif
