// The programs that meet each fault, and what they expect of a call that fails.
#ifndef XTC_FAULTS_PROGRAMS_H
#define XTC_FAULTS_PROGRAMS_H

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "xtc/faults/faults.h"
#include "xtc/testing/checks.h"

namespace xtc_test {

// Each is the body of a process on loop 0 of an executor that has two.
void UseProcessesAndIo(xtc_exec_t *exec);
void UseChannelsAndPrograms(xtc_exec_t *exec);
void UseServers(xtc_exec_t *exec);

// The file with a key and a certificate for localhost.
extern const char *pem_path;

// Ends the faults, and counts an error.
void NoteAnError();

// Does that too, and checks that the last error names `call` and the fault.
void ExpectTheCause(std::string_view call);

// A fiber that can get no stack when it is about to start ends with XTC_E_NOMEM.
void ExpectNoStack(int reason);

// The test goes no further in a child in which a call fails twice.
#define PERSIST(call)                                                                              \
    do {                                                                                           \
        if ((call) < 0) {                                                                          \
            ExpectTheCause(#call);                                                                 \
            if ((call) < 0) {                                                                      \
                ADD_FAILURE() << "again: " << xtc_last_error();                                    \
                (void)std::fflush(nullptr);                                                        \
                std::_Exit(EXIT_FAILURE);                                                          \
            }                                                                                      \
        }                                                                                          \
    } while (false)

} // namespace xtc_test

#endif
